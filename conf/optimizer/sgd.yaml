_target_: evorun.optim.SGD
lr: ${evorun.product:${tuning.step_size},${tuning.sgd_gain}}
momentum: 0.0
weight_decay: 0.0
