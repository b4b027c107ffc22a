"""The episode kernel: normalizer, policy, physics and bookkeeping, with one episode in each lane."""

from collections.abc import Callable
from typing import NamedTuple

from gymnasium.spaces import flatdim

from evorun.compiler.cache import Kernel
from evorun.compiler.data import for_kernel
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
    load,
    local,
    negate,
    rolled,
    take_ticket,
    where,
)
from evorun.compiler.maths import is_finite
from evorun.compiler.target import WARP_REGISTERS
from evorun.networks.base import Forward, Network
from evorun.policies.on_lanes import action_ranges, choose, network_input
from evorun.tasks.task import Random, Task

# An episode's record: these two numbers, its measures, and the sums and the sums of squares of its observations.
RETURN, LENGTH, MEASURES = range(3)
MAX_STEPS = 2**24  # float32 counts exactly up to here
_IDLE = -1
_ONE_LANE = Zero("float64", 1)


class Plan(NamedTuple):
    """All that one episode kernel is specialised to."""

    task: Task
    network: Network
    dtype: str  # of the physics
    width: int  # episodes side by side: in a core's lanes, or in a GPU's warp
    normalize: bool
    reads: tuple[int, ...] | None = None

    @property
    def sums_at(self) -> int:
        return MEASURES + len(self.task.measures)

    @property
    def record_size(self) -> int:
        return self.sums_at + (2 * self.network.inputs if self.normalize else 0)


def _beginning(task: Task) -> Callable[..., None]:
    constants, reset = for_kernel(task.constants, "float64", path="reset"), task.reset
    state_size, normals = task.state_size, task.normals

    @inlined
    def begin(starts: Doubles, episode: int, are_states: int, state: Slots[Lanes]) -> None:
        """For one lane of float64. An episode's row of `starts` holds its random numbers, or else its state."""
        at, random = episode * (state_size + normals), Random(local(_ONE_LANE, state_size), local(_ONE_LANE, normals))
        for i in range(state_size):
            random.uniform[i] = load(_ONE_LANE, starts, at + i)
            state[i] = random.uniform[i] if are_states else _ONE_LANE
        for i in range(normals):
            random.normal[i] = load(_ONE_LANE, starts, at + state_size + i)
        if not are_states:
            reset(constants, state, random)

    return begin


def _one_step(plan: Plan, forward: Forward, on_gpu: bool = False) -> Callable[..., Mask]:
    zero, single, task = Zero(plan.dtype, plan.width), Zero("float32", plan.width), plan.task
    constants = for_kernel(task.constants, plan.dtype, tight=on_gpu)  # there, every thread has a stack
    observe, step, ranges = task.observe, task.step, action_ranges(task.action_space)
    input_size, output_size, action_size = plan.network.inputs, plan.network.outputs, task.action_size
    observation_size, reads = flatdim(task.observation_space), Table(plan.reads or range(input_size))
    normalize, measure_count, sums_at = plan.normalize, len(task.measures), plan.sums_at

    @inlined
    def advance(
        weights: Floats, shift: Floats, scale: Floats, max_steps: int, state: Slots[Lanes], record: Slots[Lanes]
    ) -> Mask:
        """Observe, act and record. Returns the lanes whose episodes have ended."""
        observation, action, measures = (
            local(zero, observation_size),
            local(zero, action_size),
            local(zero, measure_count),
        )
        inputs, outputs = local(single, input_size), local(single, output_size)
        observe(constants, state, observation)
        for i in range(input_size):
            centred = convert(single, observation[reads[i]]) - shift[i]
            inputs[i] = network_input(centred, scale[i], normalize)
            if normalize:
                deviation = convert(zero, centred)
                record[sums_at + i] += deviation
                record[sums_at + input_size + i] += deviation * deviation
        forward(weights, inputs, outputs)
        choose(ranges, outputs, action)
        for i in range(measure_count):
            measures[i] = zero
        outcome = step(constants, state, action, measures)

        record[RETURN] += outcome.reward
        record[LENGTH] += 1.0
        for i in range(measure_count):
            record[MEASURES + i] += measures[i]
        blew_up = negate(is_finite(record[RETURN]))
        return (record[LENGTH] >= max_steps) | outcome.terminated | blew_up

    return advance


def episode_kernel(plan: Plan) -> Kernel:
    zero, advance = Zero(plan.dtype, plan.width), _one_step(plan, plan.network.on_lanes(plan.width).forward)
    width, state_size, record_size = plan.width, plan.task.state_size, plan.record_size
    parameter_count, begin = plan.network.size, _beginning(plan.task)

    def play(
        next_episode: Integers,
        episode_count: int,
        episodes_per_member: int,
        max_steps: int,
        are_states: int,
        starts: Doubles,
        members: Floats,
        shift: Floats,
        scale: Floats,
        places: Integers,
        weights: Floats,
        records: Doubles,
    ) -> None:
        """Play episodes until none is left. Threads share `next_episode`; each has its own `weights`."""
        state, record = local(zero, state_size), local(zero, record_size)
        playing, start = local(0, width), local(_ONE_LANE, state_size)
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
                    begin(starts, episode, are_states, start)
                    this_lane = lane_numbers(zero) == lane
                    for i in range(state_size):
                        state[i] = where(this_lane, lane_value(start[i], 0), state[i])
                if busy == 0:
                    return
                for i in range(record_size):
                    record[i] = where(done, 0.0, record[i])

            done = advance(weights, shift, scale, max_steps, state, record)

    return play


def episode_thread_kernel(plan: Plan) -> Kernel:
    """For a GPU: a thread or a whole warp plays one episode, some steps at a time.

    `members` holds the network's buffers, one for each `plan.width` members, so that a warp reads adjacent floats.
    """
    zero, begin, row_size = Zero(plan.dtype, 1), _beginning(plan.task), plan.task.state_size + plan.task.normals
    forward, _, buffer_size, _ = plan.network.on_lanes(plan.width, on_gpu=True)
    advance = _one_step(plan._replace(width=1), forward, on_gpu=True)
    state_size, record_size, width = plan.task.state_size, plan.record_size, plan.width
    fit_in_registers = buffer_size + plan.task.cost <= WARP_REGISTERS

    def play(
        episode: int,
        episodes_per_member: int,
        max_steps: int,
        steps: int,
        are_states: int,
        starts: Doubles,
        members: Floats,
        shift: Floats,
        scale: Floats,
        records: Doubles,
        ended: Integers,
    ) -> None:
        """Carry on for at most `steps`. The state is left in `starts`, for the next launch."""
        if ended[episode]:
            return
        member = episode // episodes_per_member
        weights = from_offset(members, member // width * buffer_size + member % width)
        start, state, record = local(_ONE_LANE, state_size), local(zero, state_size), local(zero, record_size)
        begin(starts, episode, are_states, start)
        for i in range(state_size):
            state[i] = convert(zero, start[i])
        for i in range(record_size):
            record[i] = convert(zero, records[episode * record_size + i])
        while True:
            # The compiler loads the weights once, before the loop, unless their place seems to change.
            place = weights if fit_in_registers else from_offset(weights, rolled(steps) - steps)
            done, steps = any_lane(advance(place, shift, scale, max_steps, state, record)), steps - 1
            if done | (steps == 0):
                break
        ended[episode] = done
        for i in range(state_size):
            starts[episode * row_size + i] = lane_value(state[i], 0)
        for i in range(record_size):
            records[episode * record_size + i] = lane_value(record[i], 0)

    return play
