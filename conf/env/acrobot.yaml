id: Acrobot-v1

tuned:
  gpu_population: 16384
  any:
    policy: {hidden: [16]}
    strategy: {population: 256}
    rollout: {episodes: 8}
    eval: {episodes: 256}
    stop: {generations: 300}
