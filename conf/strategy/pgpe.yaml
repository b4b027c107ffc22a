# @package _global_
defaults:
  - override /optimizer: clipup

strategy:
  _target_: evorun.strategies.PGPE
  population: 64
  sigma: 0.1
  sigma_lr: 0.1
  max_sigma_change: 0.2

tuning:
  sgd_gain: ${evorun.product:${strategy.sigma},30}
