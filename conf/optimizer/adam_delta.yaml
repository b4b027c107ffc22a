_target_: evorun.optim.AdamDelta
lr: ${tuning.step_size}
betas: [0.9, 0.999]
eps: 1.0e-8
nesterov: false
