# @package _global_
strategy:
  _target_: evorun.learners.erl.ERL
  population: 4
  sigma: 0.02
  initial_sigma: 0.02
  elite_fraction: 0.25
  tournament_size: 3
  crossover_fraction: 0.1
  mutation_fraction: 0.1
  exploration: 0.1
  warm_up_steps: 10000
  replay_size: 1000000
  batch_size: 256
  updates_per_step: 1.0
  most_updates: 1000
  critic_hidden: [128, 128]
  discount: 0.99
  target_rate: 0.02
  target_noise: 0.2
  noise_limit: 0.5
  actor_delay: 2

env:
  tuned:
    erl:
      policy: {hidden: [64, 64], activation: relu}
tuning: {step_size: 0.001, sgd_gain: 0.1}
eval: {every: 10, episodes: 4}
stop: {generations: null, steps: 1e6}
