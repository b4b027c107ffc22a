id: MountainCar-v0

tuned:
  gpu_population: 16384
  any:
    policy: {hidden: [16]}
    strategy: {population: 256, sigma: 0.5}
    rollout: {episodes: 8}
    eval: {episodes: 256}
    stop: {generations: 500}
  es:
    tuning: {step_size: 0.1}
