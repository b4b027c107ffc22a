# @package _global_
strategy:
  _target_: evorun.strategies.ES
  population: 64
  sigma: 0.1
  noise: gaussian

tuning:
  sgd_gain: ${evorun.product:${strategy.sigma},30}
