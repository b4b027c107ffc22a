# Any torch optimizer. Its options are those of its constructor.
_target_: null
lr: ${tuning.step_size}
