env:
  name: tic_tac_toe
  id: tic_tac_toe
  kwargs: {}
  max_steps: null
  reuse: null
  wrappers: []
  xml_checksum: null
  opponent: random
strategy:
  name: alphazero
  _target_: evorun.learners.alphazero.AlphaZero
  games: 4
  lockstep: 32
  simulations: 4
  match_simulations: 4
  exploration: 2.5
  root_noise: 0.5
  temperature: 2.0
  sampled_moves: 6
  search_value_share: 0.9
  replay_size: 64
  batch_size: 16
  reuse: 6.0
  cache_size: 16384
optimizer:
  name: ranger
  _target_: evorun.optim.Ranger
  lr: 0.006
  betas:
  - 0.9
  - 0.98
  eps: 1.0e-08
  weight_decay: 0.0
  decoupled_weight_decay: false
  rectified: true
  lookahead: true
  lookahead_steps: 6
  lookahead_alpha: 0.5
  adabelief: false
  gradient_centralization: false
  swa: false
policy:
  name: mlp
  _target_: evorun.policies.mlp.MLP
  normalize: false
  hidden:
  - 8
  activation: relu
  layer_norm: false
rollout:
  episodes: 16
  survival_weight: 1.0
  precision: float32
schedule:
  lr:
    shape: constant
    generations: 300
    final: 0.1
  sigma:
    shape: constant
    generations: 300
    final: 0.1
eval:
  every: 3
  episodes: 4
  score_episodes: 2
stop:
  generations: 7
  steps: null
  seconds: null
  score: null
checkpoint:
  every_seconds: 30.0
  keep: 2
cluster:
  name: local
  address: null
  timeout: 30.0
  files: []
seed: 0
backend: auto
device: cpu
workers: null
init_from: null
import_from: null
tensorboard: false
