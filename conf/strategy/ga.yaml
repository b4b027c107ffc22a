_target_: evorun.strategies.GA
population: 64
sigma: 0.1
initial_sigma: 0.5
elite_fraction: 0.1
tournament_size: 3
crossover_fraction: 0.1
mutation_fraction: 0.2
