"""Search strategies, driven by ask and tell, for any `torch.nn.Module`. Fitness is maximised."""

from evorun.strategies.ars import ARS
from evorun.strategies.base import Strategy
from evorun.strategies.crossover import mlp_crossover
from evorun.strategies.es import ES
from evorun.strategies.ga import GA

__all__ = ["ARS", "ES", "GA", "Strategy", "mlp_crossover"]
