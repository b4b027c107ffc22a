id: InvertedDoublePendulum-v5

tuned:
  any:
    policy: {hidden: []}
    strategy: {population: 128, sigma: 0.02}
    rollout: {max_steps: 200}
    tuning: {step_size: 0.01}
    eval: {every: 10, episodes: 64}
    stop: {generations: null, steps: 3e6}
