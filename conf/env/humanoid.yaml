id: Humanoid-v5

tuned:
  any:
    policy: {hidden: [], reads: [qpos, qvel], whiten: true}
    strategy: {population: 192, sigma: 0.04}
    # With any of the bonus it learns to delay its fall. With shorter episodes it learns to fall just after them.
    rollout: {max_steps: 400, survival_weight: 0}
    tuning: {step_size: 0.003}
    schedule: {sigma: {shape: cosine, generations: 1800, final: 0.4}}  # wide to find a gait, and narrow to speed it up
    eval: {every: 40, episodes: 16}
    stop: {generations: null, steps: 6e7}
  ga:
    strategy: {initial_sigma: 0.02}
