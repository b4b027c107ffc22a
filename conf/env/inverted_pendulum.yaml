id: InvertedPendulum-v5

tuned:
  any:
    policy: {hidden: []}
    strategy: {population: 64, sigma: 0.02}
    tuning: {step_size: 0.01}
    eval: {episodes: 64}
    stop: {generations: 200, score: 1000}
