_target_: evorun.optim.Ranger
# Lookahead halves each step, and the rectifier shortens the early ones.
lr: ${evorun.product:${tuning.step_size},3}
# With the usual 0.999, the rectifier would keep steps small for hundreds of generations.
betas: [0.9, 0.98]
eps: 1.0e-8
weight_decay: 0.0
decoupled_weight_decay: false
rectified: true
lookahead: true
lookahead_steps: 6
lookahead_alpha: 0.5
adabelief: false
gradient_centralization: false
swa: false
