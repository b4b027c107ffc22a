# ERL as tuned for quadrotor_gym.py, to take few steps.
defaults:
  - override /strategy: erl

strategy:
  population: 2
  exploration: 0.2
  updates_per_step: 0.5
  discount: 0.97
  target_rate: 0.05
  target_noise: 0.05
tuning: {step_size: 0.002}
schedule:
  lr: {shape: cosine, generations: 330}
