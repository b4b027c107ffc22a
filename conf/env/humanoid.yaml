id: Humanoid-v5

tuned:
  any:
    # A linear policy, or one that reads all 348 numbers, is far slower to get past its first strides.
    policy: {hidden: [32], reads: [qpos, qvel]}
    strategy: {population: 256, sigma: 0.02}
    rollout: {max_steps: 500, survival_weight: 0}
    tuning: {step_size: 0.004}
    eval: {every: 20, episodes: 16}
    stop: {generations: null, steps: 4.5e7}
  ga:
    strategy: {initial_sigma: 0.02}
