defaults: [adam, _self_]

weight_decay: 0.01
decoupled_weight_decay: true
