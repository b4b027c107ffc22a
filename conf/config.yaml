defaults:
  - _self_
  # An option can override the choice of a group above its own.
  - cluster: local
  - policy: mlp
  - optimizer: ranger
  - strategy: es
  - env/gym  # so that an option needs only what differs from it
  - env: cartpole

name: null
tags: []
seed: 0
backend: auto
device: cpu
workers: null
init_from: null
import_from: null
loggers: []
tensorboard: false
format_version: 2

rollout:
  episodes: 1
  max_steps: null
  batch: 512
  survival_weight: 1.0
  precision: float32

schedule:
  lr: {shape: constant, generations: 300, final: 0.1}
  sigma: {shape: constant, generations: 300, final: 0.1}

eval:
  every: 5
  episodes: 16
  score_episodes: 100
  score_seconds: null

stop:
  generations: 200
  steps: null
  seconds: null
  score: null

checkpoint:
  every_seconds: 30
  every_generations: null
  keep: 3

# Helper keys. Each optimizer derives its learning rate from these, so one tuned number suits all.
tuning:
  step_size: 0.03  # Adam's learning rate
  sgd_gain: 1.0  # about one over the size of the strategy's gradient
