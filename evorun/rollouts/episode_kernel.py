"""The episode kernel: normalizer, policy, physics and bookkeeping, with one episode in each lane."""

from collections.abc import Callable
from typing import NamedTuple

from evorun.compiler.cache import Kernel
from evorun.compiler.lanes import (
    Doubles,
    Floats,
    Integers,
    Lanes,
    Mask,
    Slots,
    Table,
    Zero,
    any_lane,
    convert,
    from_offset,
    inlined,
    lane_numbers,
    lane_value,
    local,
    negate,
    rolled,
    take_ticket,
    where,
)
from evorun.compiler.maths import clip, is_finite, maximum, minimum
from evorun.networks.mlp_lanes import Forward, Network, across_members, within_member
from evorun.networks.mlp_shape import Architecture
from evorun.policies.normalizer import CLIP
from evorun.tasks.task import Task

# An episode's record: these three numbers, then the sums and the sums of squares of its observations.
RETURN, LENGTH, SURVIVAL_BONUS, SUMS = range(4)
MAX_STEPS = 2**24  # float32 counts exactly up to here
TILE = 32  # members whose weights are interleaved on a GPU: one warp's
_IDLE = -1


class ActionRange(NamedTuple):
    low: float
    high: float


class Plan(NamedTuple):
    """All that one episode kernel is specialised to."""

    task: Task
    architecture: Architecture
    action_ranges: tuple[ActionRange, ...]  # empty for a discrete action
    dtype: str  # of the physics
    width: int
    normalize: bool

    def network(self) -> Network:
        architecture = self.architecture
        if self.width == 1 and architecture.hidden and not architecture.layer_norm:
            return within_member(architecture)
        return across_members(architecture, self.width)

    @property
    def record_size(self) -> int:
        return SUMS + (2 * self.architecture.inputs if self.normalize else 0)


@inlined
def _choose_discrete(_ranges: Table[ActionRange], outputs: Slots[Lanes], action: Slots[Lanes]) -> None:
    best, choice = outputs[0], convert(outputs[0], 0.0)
    for j in range(1, len(outputs)):
        choice = where(outputs[j] > best, j, choice)
        best = maximum(outputs[j], best)
    action[0] = convert(action[0], choice)


@inlined
def _choose_continuous(ranges: Table[ActionRange], outputs: Slots[Lanes], action: Slots[Lanes]) -> None:
    for j in range(len(outputs)):
        low, high = ranges[j]
        scaled = 0.5 * (low + high) + 0.5 * (high - low) * outputs[j]
        action[j] = convert(action[j], minimum(maximum(scaled, low), high))  # NaN becomes `low`


def _one_step(plan: Plan, forward: Forward) -> Callable[..., Mask]:
    zero, single = Zero(plan.dtype, plan.width), Zero("float32", plan.width)
    constants, observe, step = plan.task.constants, plan.task.observe, plan.task.step
    input_size, output_size, normalize = plan.architecture.inputs, plan.architecture.outputs, plan.normalize
    ranges, action_size = Table(plan.action_ranges), len(plan.action_ranges) or 1
    choose = _choose_continuous if plan.action_ranges else _choose_discrete

    @inlined
    def advance(
        weights: Floats, shift: Floats, scale: Floats, max_steps: int, state: Slots[Lanes], record: Slots[Lanes]
    ) -> Mask:
        """Observe, act and record. Returns the lanes whose episodes have ended."""
        observation, action = local(zero, input_size), local(zero, action_size)
        inputs, outputs = local(single, input_size), local(single, output_size)
        observe(constants, state, observation)
        for i in range(input_size):
            inputs[i] = convert(single, observation[i])
            if normalize:
                centred = inputs[i] - shift[i]
                inputs[i] = clip(centred * scale[i], -CLIP, CLIP)
                deviation = convert(zero, centred)
                record[SUMS + i] += deviation
                record[SUMS + input_size + i] += deviation * deviation
        forward(weights, inputs, outputs)
        choose(ranges, outputs, action)
        outcome = step(constants, state, action)

        record[RETURN] += outcome.reward
        record[LENGTH] += 1.0
        record[SURVIVAL_BONUS] += outcome.survival_bonus
        blew_up = negate(is_finite(record[RETURN]))
        return (record[LENGTH] >= max_steps) | outcome.terminated | blew_up

    return advance


def episode_kernel(plan: Plan) -> Kernel:
    zero, advance = Zero(plan.dtype, plan.width), _one_step(plan, plan.network().forward)
    width, state_size, record_size = plan.width, len(plan.task.start), plan.record_size
    parameter_count = plan.architecture.size

    def play(
        next_episode: Integers,
        episode_count: int,
        episodes_per_member: int,
        max_steps: int,
        members: Floats,
        starts: Doubles,
        shift: Floats,
        scale: Floats,
        places: Integers,
        weights: Floats,
        records: Doubles,
    ) -> None:
        """Play episodes until none is left. Threads share `next_episode`; each has its own `weights`."""
        state, record = local(zero, state_size), local(zero, record_size)
        playing = local(0, width)
        for lane in range(width):
            playing[lane] = _IDLE
        for i in range(state_size):
            state[i] = zero
        for i in range(record_size):
            record[i] = zero
        done, busy = lane_numbers(zero) >= 0.0, 0

        while True:
            if any_lane(done):
                for lane in range(rolled(width)):
                    if not lane_value(done, lane):
                        continue
                    if playing[lane] != _IDLE:
                        for i in range(record_size):
                            records[playing[lane] * record_size + i] = lane_value(record[i], lane)
                        playing[lane], busy = _IDLE, busy - 1
                    episode = take_ticket(next_episode)
                    if episode < episode_count:
                        playing[lane], busy = episode, busy + 1
                        member = episode // episodes_per_member
                        for p in range(parameter_count):
                            weights[places[p] + lane] = members[member * parameter_count + p]
                    else:
                        episode = 0  # an idle lane restarts too, so that its physics stays tame
                    this_lane = lane_numbers(zero) == lane
                    for i in range(state_size):
                        state[i] = where(this_lane, starts[episode * state_size + i], state[i])
                if busy == 0:
                    return
                for i in range(record_size):
                    record[i] = where(done, 0.0, record[i])

            done = advance(weights, shift, scale, max_steps, state, record)

    return play


def episode_thread_kernel(plan: Plan) -> Kernel:
    """For a GPU: a thread plays one episode, some steps at a time.

    `members` is laid out as [tile, parameter, member within the tile], so a warp reads adjacent floats.
    """
    zero = Zero(plan.dtype, 1)
    advance = _one_step(plan._replace(width=1), across_members(plan.architecture, 1, stride=TILE).forward)
    state_size, record_size, parameter_count = len(plan.task.start), plan.record_size, plan.architecture.size

    def play(
        episode: int,
        episodes_per_member: int,
        max_steps: int,
        steps: int,
        members: Floats,
        shift: Floats,
        scale: Floats,
        states: Doubles,
        records: Doubles,
        ended: Integers,
    ) -> None:
        """Carry on from `states` and `records` for at most `steps`, and leave them for the next launch."""
        if ended[episode]:
            return
        member = episode // episodes_per_member
        weights = from_offset(members, member // TILE * TILE * parameter_count + member % TILE)
        state, record = local(zero, state_size), local(zero, record_size)
        for i in range(state_size):
            state[i] = convert(zero, states[episode * state_size + i])
        for i in range(record_size):
            record[i] = convert(zero, records[episode * record_size + i])
        for _ in range(steps):
            if any_lane(advance(weights, shift, scale, max_steps, state, record)):
                ended[episode] = 1
                break
        for i in range(state_size):
            states[episode * state_size + i] = lane_value(state[i], 0)
        for i in range(record_size):
            records[episode * record_size + i] = lane_value(record[i], 0)

    return play
