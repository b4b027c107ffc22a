id: Ant-v5

tuned:
  any:
    policy: {hidden: [], reads: [qpos, qvel], whiten: true}  # the 78 contact forces add more noise than knowledge
    strategy: {population: 128, sigma: 0.03}
    rollout: {max_steps: 300, survival_weight: 0.6}  # with none of the bonus, jumping out at once is a trap
    tuning: {step_size: 0.005}
    schedule:
      sigma: {shape: cosine, generations: 1000, final: 0.4}
      lr: {shape: cosine, generations: 1000, final: 0.3}
    eval: {every: 40, episodes: 32}
    stop: {generations: null, steps: 3.6e7}
  map_elites:
    strategy:
      measures: [final_x, final_y]
      ranges: {final_x: [-20, 20], final_y: [-20, 20]}
      sigma: 0.005
      initial_sigma: 0.02
      retrials: 5  # with fewer, the farthest cells go to those that flail
    rollout: {max_steps: 150, survival_weight: 1.0}
    schedule: {sigma: {shape: constant}, lr: {shape: constant}}
    eval: {every: 100, episodes: 4}
    stop: {steps: 7e7}
  ga:
    strategy: {initial_sigma: 0.02}
