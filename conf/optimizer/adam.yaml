defaults: [ranger, _self_]

lr: ${tuning.step_size}
betas: [0.9, 0.999]
rectified: false
lookahead: false
