id: Reacher-v5

tuned:
  any:
    policy: {hidden: [32], activation: relu}
    strategy: {population: 256, sigma: 0.01}
    rollout: {episodes: 2}
    tuning: {step_size: 0.007}
    eval: {every: 20, episodes: 256}
    stop: {generations: null, steps: 4e7}
