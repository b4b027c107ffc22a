# Your own subclass of evorun.strategies.Strategy. Its options are those of its constructor.
_target_: null
