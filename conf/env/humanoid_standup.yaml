id: HumanoidStandup-v5

tuned:
  any:
    policy: {hidden: [], reads: [qpos, qvel]}
    strategy: {population: 64, sigma: 0.05}
    rollout: {max_steps: 200}
    tuning: {step_size: 0.02}
    eval: {every: 20, episodes: 16}
    stop: {generations: null, steps: 4e6}
  ga:
    strategy: {initial_sigma: 0.05}
