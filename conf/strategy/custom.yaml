# Your own subclass of evorun.strategies.Strategy. Its options are those of its constructor.
name: custom
_target_: null
