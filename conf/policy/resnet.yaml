name: resnet
_target_: evorun.policies.resnet.ResNet
channels: 24
blocks: 2
normalize: false
