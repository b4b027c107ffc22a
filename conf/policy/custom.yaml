# Your own torch.nn.Module. Its options are those of its constructor.
_target_: null
normalize: true
whiten: false
reads: null
