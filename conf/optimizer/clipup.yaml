_target_: evorun.optim.ClipUp
lr: ${evorun.product:${tuning.step_size},2}
momentum: 0.9
max_speed: null
