defaults:
  - override /env: ant

env:
  kwargs:
    xml_file: quadruped.xml
    frame_skip: 4  # an action every 20 ms
    healthy_z_range: [0.18, 0.4]
    reset_noise_scale: 0.02
    ctrl_cost_weight: 0.05
strategy:
  sigma: 0.05  # with the Ant's smaller one, it stands still
tuning:
  step_size: 0.01
stop:
  steps: 1e7
