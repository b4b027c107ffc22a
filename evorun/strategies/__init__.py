"""Search strategies, driven by ask and tell, for any `torch.nn.Module`. Fitness is maximised."""

from evorun.strategies.ars import ARS
from evorun.strategies.base import Strategy
from evorun.strategies.cma_es import CMAES
from evorun.strategies.crossover import mlp_crossover
from evorun.strategies.es import ES
from evorun.strategies.ga import GA
from evorun.strategies.pgpe import PGPE
from evorun.strategies.snes import SNES

__all__ = ["ARS", "CMAES", "ES", "GA", "PGPE", "SNES", "Strategy", "mlp_crossover"]
