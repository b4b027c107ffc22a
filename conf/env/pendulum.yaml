id: Pendulum-v1

tuned:
  gpu_population: 16384
  any:
    # With tanh, or a larger sigma, many seeds settle for spinning.
    policy: {hidden: [32], activation: relu}
    strategy: {population: 256, sigma: 0.05}
    rollout: {episodes: 2}
    eval: {episodes: 256}
    stop: {generations: 600}
  erl:
    strategy: {discount: 0.98, warm_up_steps: 5000, updates_per_step: 0.5}
    eval: {every: 5, episodes: 256}
    stop: {steps: 40000}
  ga:
    strategy: {population: 512, sigma: 0.2}
    rollout: {episodes: 8}
    stop: {generations: 300}
  snes:
    strategy: {population: 64, sigma: 0.1, centre_lr: 2.0, sigma_lr: 0.02}
    stop: {generations: 2500}
