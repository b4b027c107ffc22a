id: BipedalWalker-v3

tuned:
  any:
    policy: {hidden: [16]}
    eval: {every: 5, episodes: 8}
    stop: {generations: null, steps: 2e7, score: 300}
