"""A population is a description that yields its members' parameters on demand."""

from evorun.populations.kinds import DensePopulation, MirroredPopulation, Population
from evorun.populations.noise import GaussianNoise, Noise, TableNoise

__all__ = ["DensePopulation", "GaussianNoise", "MirroredPopulation", "Noise", "Population", "TableNoise"]
