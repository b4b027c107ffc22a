id: MountainCarContinuous-v0

tuned:
  gpu_population: 16384
  any:
    policy: {hidden: [16]}
    strategy: {population: 256, sigma: 0.3}
    rollout: {episodes: 4}
    eval: {episodes: 256}
    stop: {generations: 200}
