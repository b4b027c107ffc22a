# @package _global_
defaults:
  - override /optimizer: sgd

strategy:
  _target_: evorun.strategies.ARS
  population: 64
  sigma: 0.1
  top_fraction: 0.5
  noise: gaussian

tuning:
  sgd_gain: 3
