name: ars
_target_: evorun.strategies.ARS
population: 64
sigma: 0.1
top_fraction: 0.5
noise: gaussian

default_choices: {optimizer: sgd}
tuned:
  tuning: {sgd_gain: 3}
