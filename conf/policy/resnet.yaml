_target_: evorun.networks.resnet.ResNet
channels: 24
blocks: 2
normalize: false
