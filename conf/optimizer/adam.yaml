defaults: [ranger, _self_]

name: adam
lr: ${tuning.step_size}
betas: [0.9, 0.999]
rectified: false
lookahead: false
