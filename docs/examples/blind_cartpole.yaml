# CartPole without its velocities.
env: cartpole
policy: {name: lstm, units: 4, reads: [0, 2]}
strategy: {name: cma_es, population: 32, sigma: 0.5}
stop: {generations: 300, score: 500}
