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
  name: snes
  _target_: evorun.strategies.SNES
  population: 16
  sigma: 0.1
  centre_lr: 2.0
  sigma_lr: 0.02
optimizer: null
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
