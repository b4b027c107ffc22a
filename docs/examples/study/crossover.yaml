defaults: [common, _self_]

crossover: with
fractions: {with: 0.1, without: 0}
# The best of each arm's tuning.
chosen:
  hopper: {with: 0.2, without: 0.1}
  half_cheetah: {with: 0.1, without: 0.05}
  walker2d: {with: 0.1, without: 0.1}
strategy:
  name: ga
  crossover_fraction: ${fractions.${crossover}}
  sigma: ${chosen.${env.name}.${crossover}}

hydra:
  sweeper:
    params:
      env: hopper,half_cheetah,walker2d
      crossover: with,without
