"""Kernels that expose one part of the product's kernels to the tests."""

import numpy as np
from gymnasium.spaces import flatdim

from evorun.compiler.lanes import Doubles, Floats, Integers, Zero, convert, lane_value, load, local, store
from evorun.compiler.maths import sin_cos, tanh, wrap_angle
from evorun.compiler.random import threefry
from evorun.policies.on_lanes import action_ranges, choose, network_input
from evorun.rollouts.starts import Starts
from evorun.tasks.stepwise import Stepwise

WIDTH = 8
DOUBLE = Zero("float64", WIDTH)


def functions_probe(dtype):
    zero = Zero(dtype, WIDTH)

    def probe(count: int, x: Doubles, out: Doubles):
        for at in range(0, count, WIDTH):
            values = convert(zero, load(DOUBLE, x, at))
            sine, cosine = sin_cos(values)
            store(out, at, convert(DOUBLE, sine))
            store(out, count + at, convert(DOUBLE, cosine))
            store(out, 2 * count + at, convert(DOUBLE, tanh(values)))
            store(out, 3 * count + at, convert(DOUBLE, wrap_angle(values)))

    return probe


def threefry_probe():
    word = Zero("uint32", WIDTH)

    def probe(words: Integers):
        key_low, key_high = convert(word, words[0]), convert(word, words[1])
        left, right = threefry(key_low, key_high, convert(word, words[2]), convert(word, words[3]))
        words[0], words[1] = lane_value(left, 3), lane_value(right, 3)

    return probe


def network_probe(network, width):
    zero, inputs_size, outputs_size = Zero("float32", width), network.inputs, network.outputs
    forward, memory_size = network.on_lanes(width).forward, network.state_size

    def probe(weights: Floats, x: Floats, y: Floats):
        inputs, memory, outputs = local(zero, inputs_size), local(zero, memory_size), local(zero, outputs_size)
        for i in range(inputs_size):
            inputs[i] = load(zero, x, i * width)
        for i in range(memory_size):
            memory[i] = 0.0
        for _ in range(3):
            forward(weights, inputs, memory, outputs)
        for j in range(outputs_size):
            store(y, j * width, outputs[j])

    return probe


def policy_probe(space):
    zero, ranges, size = Zero("float32", WIDTH), action_ranges(space), int(flatdim(space))
    action_size = len(ranges) or 1

    def probe(count: int, normalize: int, centred: Floats, scale: Floats, actions: Floats):
        """A network that passes its inputs on."""
        signals, action = local(zero, size), local(zero, action_size)
        for at in range(0, count, WIDTH):
            for i in range(size):
                signals[i] = load(zero, centred, i * count + at)
                if normalize >= 0:
                    signals[i] = network_input(signals[i], scale[i], normalize > 0)
            choose(ranges, signals, action)
            for i in range(action_size):
                store(actions, i * count + at, action[i])

    return probe


def compiled_steps(task, dtype, states, actions):
    """For each state and action: the reward, whether the episode ended, the observation, and the measures."""
    episodes = Stepwise(task, dtype, len(states))
    episodes.states, episodes.actions[:] = states, np.reshape(actions, episodes.actions.shape)
    episodes.advance()
    return np.hstack([episodes.results[:, :2], episodes.observations, episodes.results[:, 2:]])


def start_states(task, count, dtype="float64"):
    """As training draws them."""
    episodes = Stepwise(task, dtype, count)
    episodes.starts[:], episodes.restarting[:] = Starts(task).draw(1, np.arange(count)), True
    episodes.advance(stepping=False)
    return episodes.states
