id: Humanoid-v5

tuned:
  gpu_population: 16384
  any:
    policy: {hidden: []}
    strategy: {population: 256, sigma: 0.0075}
    rollout: {survival_weight: 0}
    tuning: {step_size: 0.003}
    eval: {every: 5, episodes: 8}
    stop: {generations: null, steps: 5e7}
  ga:
    strategy: {initial_sigma: 0.01}
