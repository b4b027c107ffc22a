id: Walker2d-v5

tuned:
  gpu_population: 16384
  any:
    policy: {hidden: [32]}
    strategy: {population: 128, sigma: 0.05}
    rollout: {survival_weight: 0.3}  # with none of the bonus, falling forward at once is a trap
    tuning: {step_size: 0.02}
    eval: {every: 20, episodes: 32}
    stop: {generations: null, steps: 8e7}
  ars:
    rollout: {survival_weight: 0.1}
  map_elites:
    strategy: {population: 64, climbers: 128}
    eval: {every: 40, episodes: 16}
    stop: {steps: 2.5e8}
  ga:
    policy: {hidden: []}
    strategy: {initial_sigma: 0.1, sigma: 0.1}
    rollout: {survival_weight: 0.15}
    eval: {every: 5}  # the fittest member differs much from one generation to the next
