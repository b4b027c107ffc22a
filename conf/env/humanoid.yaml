id: Humanoid-v5

tuned:
  any:
    # Returns stay near 700 until it finds its third stride, and how long that takes varies much with the seed.
    policy: {hidden: [32], reads: [qpos, qvel]}
    strategy: {population: 256, sigma: 0.02}
    rollout: {max_steps: 500, survival_weight: 0}
    tuning: {step_size: 0.007}
    eval: {every: 20, episodes: 16}
    stop: {generations: null, steps: 2e8}
  ga:
    strategy: {initial_sigma: 0.02}
