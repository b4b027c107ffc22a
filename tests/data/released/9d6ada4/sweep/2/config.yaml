env:
  name: pendulum
  id: Pendulum-v1
  kwargs: {}
  max_steps: null
  reuse: null
  wrappers: []
  xml_checksum: null
  opponent: null
strategy:
  name: es
  _target_: evorun.strategies.ES
  population: 16
  sigma: 0.05
  noise: gaussian
optimizer:
  name: ranger
  _target_: evorun.optim.Ranger
  lr: 0.09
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
  normalize: true
  hidden:
  - 4
  activation: relu
  layer_norm: false
rollout:
  episodes: 2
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
  generations: 400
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
seed: 2
backend: auto
device: cpu
workers: null
init_from: null
import_from: null
tensorboard: false
