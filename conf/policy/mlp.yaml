name: mlp
_target_: evorun.policies.mlp.MLP
hidden: [32]
activation: tanh
layer_norm: false
normalize: true
