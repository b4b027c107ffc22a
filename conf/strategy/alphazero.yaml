# @package _global_
strategy:
  _target_: evorun.learners.alphazero.AlphaZero
  games: 256
  lockstep: 32
  simulations: 32
  match_simulations: 100
  exploration: 1.5
  root_noise: 0.25
  temperature: 1.0
  sampled_moves: 12
  search_value_share: 0.5
  replay_size: 50000
  batch_size: 256
  reuse: 6.0
  cache_size: 16384

tuning:
  step_size: 0.002
  sgd_gain: 50
