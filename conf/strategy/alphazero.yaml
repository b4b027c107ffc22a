# @package _global_
strategy:
  _target_: evorun.learners.alphazero.AlphaZero
  games: 1024
  lockstep: 8
  search: gumbel
  simulations: 16
  match_simulations: 100
  candidates: 16
  value_scale: 0.3
  exploration: 1.5
  root_noise: null
  temperature: 1.0
  sampled_moves: 12
  search_value_share: 0.0
  result_decay: 0.1
  symmetries: []
  replay_size: 100000
  batch_size: 1024
  reuse: 3.0
  averaging: 0.99
  cache_size: 16384

tuning:
  step_size: 0.004
  sgd_gain: 50
