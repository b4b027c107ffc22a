"""From observations to actions. Workers use only the modules that do not import torch."""
