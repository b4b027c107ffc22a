"""Optimizers for any torch model, with or without the rest of evorun."""

from evorun.optim.clipup import ClipUp
from evorun.optim.delta import AdamDelta, adam_delta
from evorun.optim.ranger import Ranger
from evorun.optim.sgd import SGD

__all__ = ["SGD", "AdamDelta", "ClipUp", "Ranger", "adam_delta"]
