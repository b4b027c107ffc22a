env:
  name: ant
  id: Ant-v5
  kwargs: {}
  max_steps: 20
  reuse: null
  wrappers: []
  xml_checksum: null
  opponent: null
strategy:
  name: es
  _target_: evorun.strategies.ES
  population: 4
  sigma: 0.02
  noise: gaussian
optimizer:
  name: ranger
  _target_: evorun.optim.Ranger
  lr: 0.018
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
  hidden: []
  activation: tanh
  layer_norm: false
rollout:
  episodes: 1
  survival_weight: 0.0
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
