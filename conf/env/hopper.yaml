id: Hopper-v5

tuned:
  gpu_population: 16384
  any:
    policy: {hidden: []}
    strategy: {population: 128, sigma: 0.05}
    rollout: {survival_weight: 0}  # or standing still, for about 1,000, is a trap
    tuning: {step_size: 0.02}
    eval: {every: 10, episodes: 32}
    stop: {generations: null, steps: 3e7}
  es:
    policy: {hidden: [16]}
  ga:
    strategy: {initial_sigma: 0.1, sigma: 0.1}
    rollout: {survival_weight: 0.1}
