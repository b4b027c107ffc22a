id: Ant-v5

tuned:
  gpu_population: 16384
  any:
    policy: {hidden: []}
    strategy: {sigma: 0.02}
    rollout: {survival_weight: 0}
    tuning: {step_size: 0.006}
    eval: {every: 10, episodes: 4}
    stop: {generations: null, steps: 3e7}
  ga:
    strategy: {initial_sigma: 0.02}
