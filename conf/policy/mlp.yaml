name: mlp
hidden: [32]
activation: tanh
layer_norm: false
normalize: true
