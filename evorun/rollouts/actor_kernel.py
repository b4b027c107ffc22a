"""A policy's whole step in one call, for episodes whose simulator is not ours. In NumPy it takes a dozen."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

from evorun.compiler.cache import Kernel
from evorun.compiler.lanes import (
    Doubles,
    Floats,
    Integers,
    Lanes,
    Slots,
    Table,
    Zero,
    any_lane,
    convert,
    from_offset,
    inlined,
    load,
    local,
    negate,
    rolled,
    store,
    where,
)
from evorun.compiler.maths import is_finite
from evorun.networks.base import Network
from evorun.policies.on_lanes import ActionRange, add_products, choose, mix, network_input
from evorun.policies.whitening import pair_count

WIDTH = 8
_SINGLES, _DOUBLES, _ONE = Zero("float32", WIDTH), Zero("float64", WIDTH), Zero("float32", 1)
PLAYING, WAS_NOT_FINITE, TALLIES = range(3)


class ActorPlan(NamedTuple):
    """An episode's signals are its observation, inputs, memory, outputs and action.

    Its tally is two flags; for each input a count of the values that were not finite, a sum and a sum of squares;
    and the sums for whitening.
    """

    observation_size: int
    reads: tuple[int, ...]  # or none, for all
    normalize: bool
    whiten: bool
    network: Network | None  # without one, the kernel ends at the inputs
    ranges: Table[ActionRange]  # without any, it ends at the outputs

    @property
    def input_size(self) -> int:
        return len(self.reads) or self.observation_size

    @property
    def padded_size(self) -> int:
        return _padded(self.input_size)

    @property
    def tally_size(self) -> int:
        return TALLIES + self.padded_size * (1 + 2 * self.normalize) + pair_count(self.input_size) * self.whiten

    def places(self) -> list[int]:
        """Where the inputs, memory, outputs and action begin, and where the signals end."""
        sizes = (self.network.state_size, self.network.outputs) if self.network else (0, 0)
        return list(itertools.accumulate([_padded(self.observation_size), self.padded_size, *sizes, len(self.ranges)]))


def _padded(size: int) -> int:
    return -(-size // WIDTH) * WIDTH


@inlined
def _add(tally: Doubles, at: int, values: Lanes) -> None:
    store(tally, at, load(_DOUBLES, tally, at) + values)


@inlined
def _take(slots: Slots[Lanes], signals: Floats, at: int) -> None:
    for i in range(len(slots)):
        slots[i] = load(_ONE, signals, at + i)


@inlined
def _put(slots: Slots[Lanes], signals: Floats, at: int) -> None:
    for i in range(len(slots)):
        store(signals, at + i, slots[i])


def _sensing(plan: ActorPlan) -> Callable[..., None]:
    reads, normalize, whiten, size, padded = (
        Table(plan.reads),
        plan.normalize,
        plan.whiten,
        plan.input_size,
        plan.padded_size,
    )
    inputs_at, products_at, pairs = plan.places()[0], TALLIES + 3 * padded, pair_count(size) * whiten
    source, whitened, one_double = inputs_at if reads else 0, size * whiten, Zero("float64", 1)

    @inlined
    def sense(signals: Floats, statistics: Floats, tally: Doubles) -> None:
        """`statistics` is the padded shift and scale, and then the normalizer's `factors`."""
        for i in range(len(reads)):
            signals[inputs_at + i] = signals[reads[i]]
        for at in range(0, rolled(padded), WIDTH):
            centred = load(_SINGLES, signals, source + at) - load(_SINGLES, statistics, at)
            store(signals, inputs_at + at, network_input(centred, load(_SINGLES, statistics, padded + at), normalize))
            if any_lane(negate(is_finite(centred))):
                tally[WAS_NOT_FINITE] = 1.0
                _add(tally, TALLIES + at, convert(_DOUBLES, negate(is_finite(centred))))
            if normalize:
                deviation = convert(_DOUBLES, where(is_finite(centred), centred, 0.0))
                _add(tally, TALLIES + padded + at, deviation)
                _add(tally, TALLIES + 2 * padded + at, deviation * deviation)
        if whiten:
            inputs, products = local(_ONE, whitened), local(one_double, pairs)
            _take(inputs, signals, inputs_at)
            for k in range(rolled(pairs)):
                products[k] = load(one_double, tally, products_at + k)
            add_products(inputs, products, 0)
            for k in range(rolled(pairs)):
                store(tally, products_at + k, products[k])
            mix(inputs, from_offset(statistics, 2 * padded))
            _put(inputs, signals, inputs_at)

    return sense


@inlined
def _nothing(_weights: Floats, _signals: Floats) -> None:
    pass


def _deciding(plan: ActorPlan, network: Network) -> Callable[..., None]:
    forward, ranges, (inputs_at, memory_at, outputs_at, action_at, _) = (
        network.on_lanes(1).forward,
        plan.ranges,
        plan.places(),
    )
    input_size, memory_size, output_size, action_size = network.inputs, network.state_size, network.outputs, len(ranges)

    @inlined
    def decide(weights: Floats, signals: Floats) -> None:
        inputs, memory = local(_ONE, input_size), local(_ONE, memory_size)
        outputs, action = local(_ONE, output_size), local(_ONE, action_size)
        _take(inputs, signals, inputs_at)
        _take(memory, signals, memory_at)
        forward(weights, inputs, memory, outputs)
        _put(memory, signals, memory_at)
        _put(outputs, signals, outputs_at)
        if action_size:
            choose(ranges, outputs, action)
            _put(action, signals, action_at)

    return decide


def actor_kernel(plan: ActorPlan) -> Kernel:
    sense, decide = _sensing(plan), _deciding(plan, plan.network) if plan.network else _nothing
    signal_size, tally_size = plan.places()[-1], plan.tally_size

    def act(counts: Integers, statistics: Floats, weights: Floats, signals: Floats, tallies: Doubles) -> None:
        """`counts` is of the episodes, of those that each member has, and of a member's floats."""
        for episode in range(counts[0]):
            own, tally = from_offset(signals, episode * signal_size), from_offset(tallies, episode * tally_size)
            if tally[PLAYING]:
                sense(own, statistics, tally)
                decide(from_offset(weights, episode // counts[1] * counts[2]), own)

    return act
