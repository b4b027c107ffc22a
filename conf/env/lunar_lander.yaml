id: LunarLander-v3

tuned:
  any:
    policy: {hidden: [16]}
    strategy: {population: 64}
    eval: {episodes: 32}
    stop: {generations: null, steps: 3e6, score: 250}
