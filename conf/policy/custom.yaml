# Your own torch.nn.Module. Its options are those of its constructor.
name: custom
_target_: null
normalize: true
