id: Swimmer-v5

tuned:
  gpu_population: 16384
  any:
    policy: {hidden: []}
    eval: {every: 10, episodes: 32}
    stop: {generations: null, steps: 2e7}
  es:
    strategy: {sigma: 0.3}
    tuning: {step_size: 0.1}
