"""Kernels that expose one part of the product's kernels to the tests."""

import numpy as np
from gymnasium.spaces import flatdim

from evorun.compiler.cache import load_kernel
from evorun.compiler.lanes import Doubles, Floats, Integers, Zero, convert, lane_value, load, local, store
from evorun.compiler.maths import sin_cos, tanh, wrap_angle
from evorun.policies.on_lanes import action_ranges, choose, network_input
from evorun.populations.noise_kernel import threefry
from evorun.rollouts.starts import Starts
from evorun.tasks.stepwise import step_kernel
from evorun.tasks.task import Random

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
    forward = network.on_lanes(width).forward

    def probe(weights: Floats, x: Floats, y: Floats):
        inputs, outputs = local(zero, inputs_size), local(zero, outputs_size)
        for i in range(inputs_size):
            inputs[i] = load(zero, x, i * width)
        forward(weights, inputs, outputs)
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
    count, states = -(-len(states) // WIDTH) * WIDTH, np.pad(states, ((0, 0), (0, task.state_size - len(states[0]))))
    columns = (np.resize(table, (count, np.size(table[0]))).T.astype(float, order="C") for table in (states, actions))
    results = np.empty((2 + task.observation_space.shape[0] + len(task.measures), count))
    load_kernel(step_kernel, task, dtype, WIDTH)(count, *columns, results)
    return results.T[: len(states)]


def start_states(task, count):
    """As training draws them, with all the episodes as one row of lanes."""
    numbers, states = Starts(task).draw(1, np.arange(count)).T, np.zeros((task.state_size, count))
    task.reset(task.constants, states, Random(numbers[: task.state_size], numbers[task.state_size :]))
    return states.T
