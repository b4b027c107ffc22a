_target_: evorun.networks.conv.Conv
layers: [[16, 8, 4], [32, 4, 2]]
dense: 64
input_scale: 0.00392156862745098  # 1/255
normalize: false
