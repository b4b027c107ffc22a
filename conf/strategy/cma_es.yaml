name: cma_es
_target_: evorun.strategies.CMAES
population: 64
sigma: 0.1
separable: false
