_target_: evorun.strategies.SNES
population: 64
sigma: 0.1
centre_lr: 1.0
sigma_lr: null
