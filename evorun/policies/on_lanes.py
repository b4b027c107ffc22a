"""The normalizer and the mapping to actions, once more for lanes. A test holds them to the arrays' results."""

from typing import Any, NamedTuple

from gymnasium import Space, spaces

from evorun.compiler.lanes import Floats, Lanes, Slots, Table, convert, inlined, local, negate, rolled, table_of, where
from evorun.compiler.maths import clip, maximum, minimum
from evorun.policies.actions import box_mapping
from evorun.policies.normalizer import CLIP, HUGE


class ActionRange(NamedTuple):
    centre: float
    reach: float
    low: float
    high: float


def action_ranges(space: Space[Any]) -> Table[ActionRange]:
    """Empty for a discrete action."""
    rows = zip(*box_mapping(space), strict=True) if isinstance(space, spaces.Box) else ()
    return table_of(ActionRange, (ActionRange(*row) for row in rows))


@inlined
def network_input(centred: Lanes, scale: Lanes, normalize: bool) -> Lanes:
    known = where(centred == centred, centred, 0.0)
    return clip(known * scale, -CLIP, CLIP) if normalize else clip(known, -HUGE, HUGE)


@inlined
def add_products(inputs: Slots[Lanes], sums: Slots[Lanes], at: int) -> None:
    for i in range(rolled(len(inputs))):
        for j in range(i + 1):
            sums[at + j] += convert(sums[0], inputs[i] * inputs[j])
        at += i + 1


@inlined
def mix(inputs: Slots[Lanes], factors: Floats) -> None:
    """`factors` is the normalizer's."""
    size, plain = len(inputs), local(inputs[0], len(inputs))
    for j in range(size):
        plain[j], inputs[j] = inputs[j], 0.0
    for i in range(rolled(size)):
        for j in range(size):
            inputs[j] += plain[i] * factors[(i + 1) * size + j]


@inlined
def choose(ranges: Table[ActionRange], outputs: Slots[Lanes], action: Slots[Lanes]) -> None:
    for j in range(len(ranges)):
        centre, reach, low, high = ranges[j]
        action[j] = convert(action[j], minimum(maximum(centre + reach * outputs[j], low), high))  # NaN becomes `low`
    if len(ranges) == 0:
        best, choice = outputs[0], convert(outputs[0], 0.0)
        for j in range(1, len(outputs)):
            wins = negate(outputs[j] <= best) & (best == best)  # as in `argmax`, the first NaN does
            best, choice = where(wins, outputs[j], best), where(wins, j, choice)
        action[0] = convert(action[0], choice)
