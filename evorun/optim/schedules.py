"""Schedules for the learning rate and sigma."""

import math
from typing import Literal, NamedTuple

Shape = Literal["constant", "linear", "cosine", "exponential"]


class Schedule(NamedTuple):
    """A factor that goes from 1 to `final` over `generations`, and stays there."""

    shape: Shape = "constant"
    generations: int = 1
    final: float = 1.0

    def factor(self, generations_done: int) -> float:
        progress = min(generations_done / self.generations, 1.0)
        match self.shape:
            case "constant":
                return 1.0
            case "linear":
                return 1 + (self.final - 1) * progress
            case "cosine":
                return 1 + (self.final - 1) * (1 - math.cos(math.pi * progress)) / 2
            case "exponential":
                return float(self.final**progress)
