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
from evorun.compiler.maths import is_finite
from evorun.compiler.target import WARP_REGISTERS
from evorun.environments.measures import has_bounds
from evorun.networks.base import Forward, Network
from evorun.policies.normalizer import sums_size
from evorun.policies.on_lanes import action_ranges, add_products, choose, mix, network_input
from evorun.tasks.on_lanes import ONE_LANE, TaskOnLanes, on_lanes
from evorun.tasks.task import Task, is_final

# An episode's record: these two numbers, its measures, any count of actions at their bounds, its sums for the
# normalizer, and the network's memory.
RETURN, LENGTH, MEASURES = range(3)
MAX_STEPS = 2**24  # float32 counts exactly up to here
_IDLE = -1


class Plan(NamedTuple):
    """All that one episode kernel is specialised to."""

    task: Task
    network: Network
    dtype: str  # of the physics
    width: int  # episodes side by side: in a core's lanes, or in a GPU's warp
    normalize: bool
    reads: tuple[int, ...] | None = None
    whiten: bool = False

    @property
    def takes_turns(self) -> bool:
        """Whether episodes can be set aside and taken up again. Looking out for that would slow a cheap task."""
        return self.task.cost >= 1000

    @property
    def bounds_at(self) -> int:
        return MEASURES + len(self.task.measures)

    @property
    def sums_at(self) -> int:
        return self.bounds_at + has_bounds(self.task.action_space)

    @property
    def memory_at(self) -> int:
        return self.sums_at + sums_size(self.network.inputs, self.normalize, self.whiten)

    @property
    def record_size(self) -> int:
        return self.memory_at + self.network.state_size


def _one_step(plan: Plan, simulator: TaskOnLanes, forward: Forward) -> Callable[..., Mask]:
    zero, single, task = Zero(plan.dtype, plan.width), Zero("float32", plan.width), plan.task
    observe, step, ranges = simulator.observe, simulator.step, action_ranges(task.action_space)
    memory_size, memory_at = plan.network.state_size, plan.memory_at
    input_size, output_size, action_size = plan.network.inputs, plan.network.outputs, task.action_size
    observation_size, reads = task.observation_size, Table(plan.reads or range(input_size))
    normalize, whiten, measure_count, sums_at = plan.normalize, plan.whiten, len(task.measures), plan.sums_at
    bounds_at, are_final = plan.bounds_at, Table(int(is_final(name)) for name in task.measures)

    @inlined
    def advance(
        weights: Floats, shift: Floats, factors: Floats, max_steps: int, state: Slots[Lanes], record: Slots[Lanes]
    ) -> Mask:
        """Observe, act and record. Returns the lanes whose episodes have ended."""
        observation, action, measures = (
            local(zero, observation_size),
            local(zero, action_size),
            local(zero, measure_count),
        )
        inputs, memory, outputs = local(single, input_size), local(single, memory_size), local(single, output_size)
        observe(state, observation)
        for i in range(input_size):
            centred = convert(single, observation[reads[i]]) - shift[i]
            inputs[i] = network_input(centred, factors[i], normalize)
            if normalize:
                deviation = convert(zero, centred)
                record[sums_at + i] += deviation
                record[sums_at + input_size + i] += deviation * deviation
        if whiten:
            add_products(inputs, record, sums_at + 2 * input_size)
            mix(inputs, factors)
        for i in range(memory_size):
            memory[i] = convert(single, record[memory_at + i])
        forward(weights, inputs, memory, outputs)
        for i in range(memory_size):
            record[memory_at + i] = convert(zero, memory[i])
        choose(ranges, outputs, action)
        for j in range(len(ranges)):
            _, _, low, high = ranges[j]
            record[bounds_at] += where((action[j] <= low) | (action[j] >= high), 1.0, zero)
        outcome = step(state, action, measures)

        record[RETURN] += outcome.reward
        record[LENGTH] += 1.0
        for i in range(measure_count):
            record[MEASURES + i] = measures[i] if are_final[i] else record[MEASURES + i] + measures[i]
        blew_up = negate(is_finite(record[RETURN]))
        return (record[LENGTH] >= max_steps) | outcome.terminated | blew_up

    return advance


@inlined
def _next_turn(arrivals: Integers, last: int, episode_count: int, turn_count: int) -> int:
    """`last` is the turn of an episode that the lane has just set aside, or `_IDLE`.

    Turn t is a stretch of episode t % `episode_count`. `arrivals[0]` counts the turns given out. A later turn of an
    episode awaits two lanes, the one that is given it and the one that played the turn before. The second plays it.
    """
    if last != _IDLE and take_ticket(from_offset(arrivals, last + episode_count)):
        return last + episode_count
    while True:
        turn = take_ticket(arrivals)
        if turn >= turn_count:
            return _IDLE
        if turn < episode_count or take_ticket(from_offset(arrivals, turn)):
            return turn


@inlined
def _save_lane(values: Slots[Lanes], lane: int, saved: Doubles) -> None:
    for i in range(len(values)):
        saved[i] = lane_value(values[i], lane)


def episode_kernel(plan: Plan) -> Kernel:
    zero, simulator = Zero(plan.dtype, plan.width), on_lanes(plan.task, plan.dtype)
    begin, advance = simulator.begin, _one_step(plan, simulator, plan.network.on_lanes(plan.width).forward)
    width, state_size, record_size = plan.width, plan.task.state_size, plan.record_size
    parameter_count, start_size, takes_turns = plan.network.size, plan.task.start_size, plan.takes_turns

    def play(
        arrivals: Integers,
        episode_count: int,
        episodes_per_member: int,
        max_steps: int,
        turns_each: int,
        are_states: int,
        starts: Doubles,
        members: Floats,
        shift: Floats,
        factors: Floats,
        places: Integers,
        weights: Floats,
        set_aside: Doubles,
        records: Doubles,
    ) -> None:
        """Play turns until none is left. Each thread has its own `weights`, and shares the rest."""
        state, record = local(zero, state_size), local(zero, record_size)
        playing, start = local(0, width), local(ONE_LANE, state_size)
        for lane in range(width):
            playing[lane] = _IDLE
        for i in range(state_size):
            state[i] = zero
        for i in range(record_size):
            record[i] = zero
        ended, busy = lane_numbers(zero) >= 0.0, 0
        stops, turn_steps = zero, (max_steps + turns_each - 1) // turns_each

        while True:
            free = ended | (record[LENGTH] >= stops) if takes_turns else ended
            for lane in range(rolled(width) if any_lane(free) else 0):
                if not lane_value(free, lane):
                    continue
                turn, this_lane = playing[lane], lane_numbers(zero) == lane
                if turn != _IDLE:
                    episode, busy = turn % episode_count, busy - 1
                    _save_lane(record, lane, from_offset(records, episode * record_size))
                    if not takes_turns or lane_value(ended, lane):
                        turn = _IDLE
                    else:
                        _save_lane(state, lane, from_offset(set_aside, episode * state_size))
                turn = playing[lane] = _next_turn(arrivals, turn, episode_count, turns_each * episode_count)
                earlier_turns, episode = divmod(max(turn, 0), episode_count)  # an idle lane restarts too, to stay tame
                if turn != _IDLE:
                    member, busy = episode // episodes_per_member, busy + 1
                    for p in range(parameter_count):
                        weights[places[p] + lane] = members[member * parameter_count + p]
                if takes_turns and earlier_turns:
                    begin(from_offset(set_aside, episode * state_size), True, start)
                else:
                    begin(from_offset(starts, episode * start_size), are_states, start)
                for i in range(state_size):
                    state[i] = where(this_lane, lane_value(start[i], 0), state[i])
                for i in range(record_size):
                    so_far = records[episode * record_size + i] if takes_turns and earlier_turns else 0.0
                    record[i] = where(this_lane, so_far, record[i])
                stops = where(this_lane, (earlier_turns + 1) * turn_steps, stops)
            if busy == 0:
                return
            ended = advance(weights, shift, factors, max_steps, state, record)

    return play


def episode_thread_kernel(plan: Plan) -> Kernel:
    """For a GPU: a thread or a whole warp plays one episode, some steps at a time.

    `members` holds the network's buffers, one for each `plan.width` members, so that a warp reads adjacent floats.
    """
    zero, simulator, start_size = (
        Zero(plan.dtype, 1),
        on_lanes(plan.task, plan.dtype, on_gpu=True),
        plan.task.start_size,
    )
    forward, _, buffer_size, _ = plan.network.on_lanes(plan.width, on_gpu=True)
    begin, advance = simulator.begin, _one_step(plan._replace(width=1), simulator, forward)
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
        factors: Floats,
        records: Doubles,
        ended: Integers,
    ) -> None:
        """Carry on for at most `steps`. The state is left in `starts`, for the next launch."""
        if ended[episode]:
            return
        member = episode // episodes_per_member
        weights = from_offset(members, member // width * buffer_size + member % width)
        start, state, record = local(ONE_LANE, state_size), local(zero, state_size), local(zero, record_size)
        begin(from_offset(starts, episode * start_size), are_states, start)
        for i in range(state_size):
            state[i] = convert(zero, start[i])
        for i in range(record_size):
            record[i] = convert(zero, records[episode * record_size + i])
        while True:
            # The compiler loads the weights once, before the loop, unless their place seems to change.
            place = weights if fit_in_registers else from_offset(weights, rolled(steps) - steps)
            done, steps = any_lane(advance(place, shift, factors, max_steps, state, record)), steps - 1
            if done | (steps == 0):
                break
        ended[episode] = done
        _save_lane(state, 0, from_offset(starts, episode * start_size))
        _save_lane(record, 0, from_offset(records, episode * record_size))

    return play
