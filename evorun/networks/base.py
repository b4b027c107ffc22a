"""All that the rest of evorun knows of a network."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evorun.compiler.lanes import Floats, Integers, Lanes, Slots
from evorun.support.errors import Unsupported

Vector: TypeAlias = NDArray[np.float32]
Forward: TypeAlias = Callable[[Floats, Slots[Lanes], Slots[Lanes], Slots[Lanes]], None]


class Runner(Protocol):
    """A network with one member's parameters, and its state in one episode."""

    def load(self, parameters: Vector) -> None: ...

    def reset(self) -> None: ...

    def forward(self, inputs: Vector, /) -> Vector: ...


class OnLanes(NamedTuple):
    """`forward(weights, inputs, memory, outputs)` wants parameter p of lane l at `weights[places[p] + l]`."""

    forward: Forward
    places: Integers
    buffer_size: int
    stack_floats: int  # of a GPU's thread


@dataclass(frozen=True)
class Network:
    """The torch module `target(input_shape, outputs, **options)`, as plain data. A subclass adds faster forms."""

    target: str
    options: dict[str, Any]
    input_shape: tuple[int, ...]
    outputs: int

    # With fewer parameters, a runner's forward pass should cost less than a trip to a GPU for each step.
    batched_from = 50_000

    @property
    def inputs(self) -> int:
        return math.prod(self.input_shape)

    @property
    def size(self) -> int:
        """How many trainable parameters it has."""
        return self._sizes[0]

    @property
    def state_size(self) -> int:
        """How many numbers it carries from step to step. They are zeros at an episode's start."""
        return self._sizes[1]

    @cached_property
    def _sizes(self) -> tuple[int, int]:
        from evorun.networks.modules import measure  # only the workers that need torch pay for its import

        return measure(self)

    @property
    def fills_lanes_alone(self) -> bool:
        """Whether its form for one lane spreads its neurons over a register's lanes."""
        return False

    def runner(self) -> Runner:
        from evorun.networks.modules import TorchRunner

        return TorchRunner(self)

    def on_lanes(self, width: int, on_gpu: bool = False) -> OnLanes:
        """For that many members side by side. On a GPU each has a thread, or the only one has a whole warp."""
        raise Unsupported("only policy=mlp and policy=lstm have a compiled version")
