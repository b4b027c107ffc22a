defaults: [adam, _self_]

name: adamw
weight_decay: 0.01
decoupled_weight_decay: true
