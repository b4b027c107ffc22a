"""TD3's gradients for a shard of a batch. Actions are within ±1.

A row of a batch has a policy's inputs and its action; the next inputs, and normal noise for the next action; the
reward; and 0 if the episode terminated there, or else 1. They are a panel's first features too.
"""

from typing import NamedTuple

from evorun.compiler.cache import Kernel
from evorun.compiler.lanes import (
    Floats,
    Integers,
    Lanes,
    from_offset,
    inlined,
    lane_numbers,
    lane_sum,
    load,
    peek,
    rolled,
    store,
    take_ticket,
    where,
)
from evorun.compiler.maths import clip, minimum
from evorun.networks.by_hand import LANES, MOST_PANELS, ZERO, Panels, layer_of, passes

OF_ACTOR, HELPING = -1, -2
CLOSED, _JOB, _JOBS_GIVEN = range(3)  # on the board
_PULL_BACK = 1.0  # on an output that is beyond its bound, for each unit of the overshoot


class Networks(NamedTuple):
    actor_layers: Integers
    critic_layers: Integers
    actor: Floats
    slow_actor: Floats
    critics: Floats
    slow_critics: Floats
    actor_size: int
    critic_size: int
    inputs: int
    actions: int
    batch_size: int
    discount: float
    target_noise: float
    noise_limit: float


class Shards(NamedTuple):
    """Each array has a row for each shard. The last three hold their parts of the batch's means."""

    number: int
    rows: int  # of each but the last
    stride: int
    signals: Floats
    slopes: Floats
    actor_gradients: Floats
    critics_gradients: Floats
    critic_losses: Floats


class Shard(NamedTuple):
    first_row: int
    rows: int
    actor_gradient: Floats
    critics_gradient: Floats
    critic_loss: Floats


@inlined
def _read(array: Floats, panels: Panels, p: int, feature: int) -> Lanes:
    return load(ZERO, array, p * panels.stride + feature * LANES)


@inlined
def _write(array: Floats, panels: Panels, p: int, feature: int, values: Lanes) -> None:
    store(array, p * panels.stride + feature * LANES, values)


@inlined
def _share(networks: Networks, shard: Shard, p: int) -> Lanes:
    """Of the batch, for each row. Those that only fill a panel have none."""
    return where(lane_numbers(ZERO) < shard.rows - p * LANES, ZERO + 1 / networks.batch_size, 0.0)


@inlined
def _output_of(layers: Integers) -> int:
    return layer_of(layers, layers[0] - 1).feature


def td3_kernel(activation: str) -> Kernel:
    forward, backward = passes(activation)

    @inlined
    def find_targets(networks: Networks, panels: Panels, after: int, reward: int) -> None:
        """They replace the rewards."""
        signals, chosen, value = panels.signals, _output_of(networks.actor_layers), _output_of(networks.critic_layers)
        forward(networks.actor_layers, networks.slow_actor, after, panels)
        for p in range(panels.number):
            for j in range(networks.actions):
                at, limit = after + networks.inputs + j, networks.noise_limit
                noise = clip(networks.target_noise * _read(signals, panels, p, at), -limit, limit)
                action = clip(_read(signals, panels, p, chosen + j), -1.0, 1.0)
                _write(signals, panels, p, at, clip(action + noise, -1.0, 1.0))
        for twin in range(rolled(2)):
            weights = from_offset(networks.slow_critics, twin * networks.critic_size)
            forward(networks.critic_layers, weights, after, panels)
            for p in range(panels.number):  # the lowest so far waits in a slope that is not in use
                later, lowest = _read(signals, panels, p, value), _read(panels.slopes, panels, p, reward)
                _write(panels.slopes, panels, p, reward, minimum(lowest, later) if twin else later)
        for p in range(panels.number):
            later = networks.discount * _read(panels.slopes, panels, p, reward)
            goes_on = _read(signals, panels, p, reward + 1) != 0.0
            _write(signals, panels, p, reward, _read(signals, panels, p, reward) + where(goes_on, later, 0.0))

    @inlined
    def of_critics(networks: Networks, shard: Shard, panels: Panels, batch: Floats) -> None:
        after, value = networks.inputs + networks.actions, _output_of(networks.critic_layers)
        columns, loss = 2 * after + 2, ZERO
        for row in range(panels.number * LANES):
            given = from_offset(batch, (shard.first_row + min(row, shard.rows - 1)) * columns)
            for column in range(columns):
                panels.signals[row // LANES * panels.stride + column * LANES + row % LANES] = given[column]
        find_targets(networks, panels, after, 2 * after)
        for twin in range(rolled(2)):
            weights = from_offset(networks.critics, twin * networks.critic_size)
            forward(networks.critic_layers, weights, 0, panels)
            for p in range(panels.number):
                error = _read(panels.signals, panels, p, value) - _read(panels.signals, panels, p, 2 * after)
                _write(panels.slopes, panels, p, value, 2.0 * error * _share(networks, shard, p))
                loss += error * error * _share(networks, shard, p)
            gradient = from_offset(shard.critics_gradient, twin * networks.critic_size)
            backward(networks.critic_layers, weights, 0, panels, gradient, 0)
        shard.critic_loss[0] = lane_sum(loss)

    @inlined
    def of_actor(networks: Networks, shard: Shard, panels: Panels) -> None:
        """Clipping has no slope, so an output that is past its bound would never return. It gets the bound's slope
        where that leads back, and is drawn back in any case."""
        signals, slopes, chosen = panels.signals, panels.slopes, _output_of(networks.actor_layers)
        forward(networks.actor_layers, networks.actor, 0, panels)
        for p in range(panels.number):
            for j in range(networks.actions):
                _write(signals, panels, p, networks.inputs + j, clip(_read(signals, panels, p, chosen + j), -1.0, 1.0))
            _write(slopes, panels, p, _output_of(networks.critic_layers), -_share(networks, shard, p))
        forward(networks.critic_layers, networks.critics, 0, panels)
        backward(networks.critic_layers, networks.critics, 0, panels, shard.critics_gradient, networks.actions)
        for p in range(panels.number):
            for j in range(networks.actions):
                overshoot = _read(signals, panels, p, chosen + j) - _read(signals, panels, p, networks.inputs + j)
                slope, pull = _read(slopes, panels, p, networks.inputs + j), _PULL_BACK * _share(networks, shard, p)
                _write(slopes, panels, p, chosen + j, where(slope * overshoot < 0.0, 0.0, slope) + pull * overshoot)
        backward(networks.actor_layers, networks.actor, 0, panels, shard.actor_gradient, 0)

    @inlined
    def work(networks: Networks, shards: Shards, batches: Floats, job: int, n: int) -> None:
        rows, scratch = min(shards.rows, networks.batch_size - n * shards.rows), n * MOST_PANELS * shards.stride
        signals, slopes = from_offset(shards.signals, scratch), from_offset(shards.slopes, scratch)
        panels = Panels((rows + LANES - 1) // LANES, shards.stride, signals, slopes)
        of_one = from_offset(shards.actor_gradients, n * networks.actor_size)
        of_two = from_offset(shards.critics_gradients, n * 2 * networks.critic_size)
        first_row = job * networks.batch_size + n * shards.rows
        shard = Shard(first_row, rows, of_one, of_two, from_offset(shards.critic_losses, n))
        if job == OF_ACTOR:
            of_actor(networks, shard, panels)
        else:
            of_critics(networks, shard, panels, batches)

    def gradients(
        networks_at: tuple[Networks], shards_at: tuple[Shards], batches: Floats, board: Integers, job: int
    ) -> None:
        """A job is the number of a batch, for the critics; or `OF_ACTOR`, on the same batch; or `HELPING`.

        A helper spins from job to job, since waking a thread takes longer than a shard does. It takes shards as it
        comes, so nobody waits for one that has no core. `board` starts as zeros, and has two counters for each job.
        """
        shards, seen = shards_at[0], 0
        if job != HELPING:
            board[_JOB] = job
            take_ticket(from_offset(board, _JOBS_GIVEN))
        while not peek(from_offset(board, CLOSED)):
            given = peek(from_offset(board, _JOBS_GIVEN))
            if given == seen:
                continue
            seen, taken, done = given, from_offset(board, 2 * given + 1), from_offset(board, 2 * given + 2)
            n = take_ticket(taken)
            while n < shards.number:
                work(networks_at[0], shards, batches, board[_JOB], n)
                take_ticket(done)
                n = take_ticket(taken)
            if job != HELPING:
                while peek(done) < shards.number:
                    pass
                return

    return gradients
