"""From inputs to outputs. Workers use only the modules that do not import torch."""
