# @package _global_
strategy:
  _target_: evorun.learners.map_elites.MapElites
  measures: [foot_contact]
  ranges: {}
  archive: auto
  cells: 1024
  population: 256
  sigma: 0.05
  line_sigma: 0.5
  initial_sigma: 0.1
  crossover_share: 0.1
  crossover_fraction: 0.1
  climbers: 0
  climbing_sigma: 0.05
  retrials: 3
  floor: 0.0

env:
  tuned:
    map_elites:
      stop: {score: null}  # one good policy does not fill an archive
