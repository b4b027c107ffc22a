id: Pusher-v5

tuned:
  any:
    policy: {hidden: []}
    strategy: {population: 64, sigma: 0.02}
    tuning: {step_size: 0.01}
    eval: {every: 10, episodes: 16}
    stop: {generations: null, steps: 5e6}
