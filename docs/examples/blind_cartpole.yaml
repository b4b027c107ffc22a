# CartPole without its velocities. It needs my_wrappers.py, from ../extending.md.
env:
  name: cartpole
  wrappers: [my_wrappers.PositionsOnly]
policy: {name: lstm, units: 4}
strategy: {name: cma_es, population: 32, sigma: 0.5}
eval: {every: 5, episodes: 8}
stop: {generations: 300, score: 500}
