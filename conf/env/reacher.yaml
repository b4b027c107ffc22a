id: Reacher-v5

tuned:
  any:
    policy: {hidden: [32]}
    strategy: {population: 256, sigma: 0.02}
    rollout: {episodes: 2}
    tuning: {step_size: 0.005}
    eval: {every: 20, episodes: 256}
    stop: {generations: null, steps: 2e7}
