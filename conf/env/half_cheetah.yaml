id: HalfCheetah-v5

tuned:
  gpu_population: 16384
  any:
    policy: {hidden: []}
    strategy: {population: 128, sigma: 0.05}
    tuning: {step_size: 0.02}
    eval: {every: 10, episodes: 32}
    stop: {generations: null, steps: 4e7}
  es:
    policy: {hidden: [32]}
    strategy: {population: 64}
  ars:
    strategy: {sigma: 0.06, top_fraction: 0.25}
  erl:
    strategy: {discount: 0.98, warm_up_steps: 200000}
    rollout: {max_steps: 200, episodes: 2}  # in longer ones, some seeds learn to run on their backs
    eval: {every: 10, episodes: 16}
    stop: {steps: 7e5}
  ga:
    strategy: {initial_sigma: 0.1}
