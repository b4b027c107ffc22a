"""Kernels that expose one part of the product's kernels to the tests."""

import numpy as np

from evorun.compiler.cache import load_kernel
from evorun.compiler.lanes import Doubles, Floats, Integers, Zero, convert, lane_value, load, local, store
from evorun.compiler.maths import sin_cos, tanh, wrap_angle
from evorun.populations.noise_kernel import threefry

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


def network_probe(arrange, architecture, width):
    zero, inputs_size, outputs_size = Zero("float32", width), architecture.inputs, architecture.outputs
    forward = (arrange(architecture, width) if width > 1 else arrange(architecture)).forward

    def probe(weights: Floats, x: Floats, y: Floats):
        inputs, outputs = local(zero, inputs_size), local(zero, outputs_size)
        for i in range(inputs_size):
            inputs[i] = load(zero, x, i * width)
        forward(weights, inputs, outputs)
        for j in range(outputs_size):
            store(y, j * width, outputs[j])

    return probe


def step_probe(task, dtype, action_size, observation_size):
    zero, state_size = Zero(dtype, WIDTH), len(task.start)
    constants, step, observe = task.constants, task.step, task.observe

    def probe(count: int, states: Doubles, actions: Doubles, out: Doubles):
        state, action = local(zero, state_size), local(zero, action_size)
        observation = local(zero, observation_size)
        for at in range(0, count, WIDTH):
            for i in range(state_size):
                state[i] = convert(zero, load(DOUBLE, states, i * count + at))
            for i in range(action_size):
                action[i] = convert(zero, load(DOUBLE, actions, i * count + at))
            outcome = step(constants, state, action)
            observe(constants, state, observation)
            store(out, at, convert(DOUBLE, outcome.reward))
            ended = (zero > 0.0) | outcome.terminated
            for lane in range(WIDTH):
                out[count + at + lane] = lane_value(ended, lane)
            for i in range(observation_size):
                store(out, (2 + i) * count + at, convert(DOUBLE, observation[i]))
            store(out, (2 + observation_size) * count + at, convert(DOUBLE, zero + outcome.survival_bonus))

    return probe


def compiled_steps(task, dtype, states, actions, observation_size, with_bonus=False):
    """For each state and action: the reward, whether the episode ended, the observation, and the survival bonus."""
    count = -(-len(states) // WIDTH) * WIDTH
    states_in, actions_in = (
        np.resize(table, (count, np.size(table[0]))).T.astype(float, order="C") for table in (states, actions)
    )
    out = np.empty((3 + observation_size, count))
    load_kernel(step_probe, task, dtype, len(actions_in), observation_size)(count, states_in, actions_in, out)
    return out.T[: len(states), : 2 + observation_size + with_bonus]
