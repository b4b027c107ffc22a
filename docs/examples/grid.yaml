# The sweep in ../sweeps.md.
defaults:
  - search  # the file beside this one
  - _self_
  - override hydra/launcher: joblib

strategy: {population: 128}

hydra:
  launcher: {n_jobs: 2}
  sweep:
    subdir: ${strategy.name}/seed${seed}
  sweeper:
    params:
      strategy: es,ga
      seed: range(3)
