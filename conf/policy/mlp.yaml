_target_: evorun.networks.mlp.MLP
hidden: [32]
activation: tanh
layer_norm: false
normalize: true
whiten: false
reads: null
