_target_: evorun.strategies.CMAES
population: 64
sigma: 0.1
separable: false
