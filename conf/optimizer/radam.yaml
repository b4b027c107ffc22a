defaults: [ranger, _self_]

lr: ${evorun.product:${tuning.step_size},1.5}
lookahead: false
