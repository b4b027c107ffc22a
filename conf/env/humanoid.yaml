id: Humanoid-v5

tuned:
  any:
    # Not tuned yet: most seeds still fall within 200 steps after four minutes.
    policy: {hidden: [32], reads: [qpos, qvel]}
    strategy: {population: 256, sigma: 0.02}
    rollout: {max_steps: 500, survival_weight: 0}
    tuning: {step_size: 0.007}
    eval: {every: 20, episodes: 16}
    stop: {generations: null, steps: 2e8}
  ga:
    strategy: {initial_sigma: 0.02}
