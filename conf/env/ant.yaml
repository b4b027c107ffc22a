id: Ant-v5

tuned:
  any:
    policy: {hidden: [], reads: [qpos, qvel]}  # the 78 contact forces add more noise than knowledge
    strategy: {population: 128, sigma: 0.015}
    rollout: {max_steps: 300, survival_weight: 0.3}  # with none of the bonus, jumping out at once is a trap
    tuning: {step_size: 0.004}
    eval: {every: 20, episodes: 16}
    stop: {generations: null, steps: 3e7}
  ga:
    strategy: {initial_sigma: 0.02}
