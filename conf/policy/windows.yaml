_target_: evorun.networks.windows.Windows
side: 4
features: 64
hidden: [128]
activation: relu
layer_norm: false
normalize: false
