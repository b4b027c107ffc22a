"""States and edited models for comparing the compiled physics with MuJoCo."""

import json
from pathlib import Path
from xml.etree import ElementTree

import gymnasium as gym
import numpy as np
from kernel_probes import compiled_steps

from evorun.environments.making import EnvSpec
from evorun.tasks.catalog import compiled_task

# Linear policies that evorun trained, with their normalizers folded in: action = clip(weight·observation + bias).
# Those with fewer weights read only the start of the observation.
GAITS = json.loads((Path(__file__).parent / "data/gaits.json").read_text())
TASKS = ("Swimmer-v5", "Hopper-v5", "HalfCheetah-v5", "Walker2d-v5")


def make(env_id, **keywords):
    return EnvSpec(env_id, keywords).make()


def _random(env, generator):
    return lambda _: generator.uniform(env.action_space.low, env.action_space.high)


def _gait(env, _generator):
    (weight, bias), space = map(np.array, GAITS[env.spec.id]), env.action_space
    return lambda observation: np.clip(weight @ observation[: weight.shape[1]] + bias, space.low, space.high)


def _folding(env, generator):
    """Full, steady torques: the robot falls, presses on its joint limits, and folds onto itself."""
    action = np.where(generator.random(env.action_space.shape) < 0.6, env.action_space.low, env.action_space.high)
    return lambda _: action * generator.uniform(0.5, 1, len(action))


SOURCES = {"random actions": (_random, 100), "trained gait": (_gait, 500), "falls and folds": (_folding, 250)}


def _step(real, action):
    observation, reward, terminated, _, info = real.step(action)
    return observation, [reward, terminated, *observation, info.get("reward_survive", 0.0)]


def real_steps(env, source, count, seed=0):
    """States, actions, [reward, ended, *observation, bonus] and self-contact flags. Episodes go on after a fall."""
    real, generator, (make_policy, length) = env.unwrapped, np.random.default_rng(seed), SOURCES[source]
    steps = []
    for index in range(count):
        if index % length == 0:
            observation, policy = real.reset(seed=seed + index)[0], make_policy(env, generator)
        state, action = real.state_vector(), policy(observation).astype(np.float32).astype(float)
        observation, results = _step(real, action)
        touches_itself = (real.model.geom_bodyid[real.data.contact.geom1] > 0).any()
        steps.append((state, action, results, touches_itself))
    return [np.array(column) for column in zip(*steps, strict=True)]


def step_errors(env, steps, dtype="float64"):
    """The largest difference in any result, for each step. Lanes get unrelated states."""
    states, actions, expected, _ = steps
    order, errors = np.random.default_rng(0).permutation(len(states)), np.empty(len(states))
    actual = compiled_steps(compiled_task(env), dtype, states[order], actions[order])
    errors[order] = abs(actual - expected[order]).max(axis=1)
    return errors


def converged_steps(env_id, states, actions, **keywords):
    """As `real_steps`, with a MuJoCo whose solver does not stop at its usual tolerance."""
    real, results = make(env_id, **keywords).unwrapped, []
    real.model.opt.tolerance = 0
    for state, action in zip(states, actions, strict=True):
        real.reset()
        real.set_state(*np.split(state, 2))
        results.append(_step(real, action)[1])
    return states, actions, np.array(results), None


def steps_of_all_sources(env, count):
    return [np.concatenate(column) for column in zip(*(real_steps(env, s, count) for s in SOURCES), strict=True)]


def edited_model(env_id, edit):
    """Writes the task's XML after `edit(root)`, and returns the path."""
    tree = ElementTree.parse(gym.make(env_id).unwrapped.fullpath)
    edit(tree.getroot())
    tree.write("edited.xml")
    return str(Path("edited.xml").absolute())


def scramble(root, seed):
    """Changes masses, lengths, friction, gears, limits and the other numbers that the engine reads."""
    generator = np.random.default_rng(seed)

    def draw(low, high):
        return str(generator.uniform(low, high))

    def scale(element, name, spread=0.25):
        if name in element.attrib:
            values = np.array(element.get(name).split(), float)
            element.set(name, " ".join(map(str, values * generator.uniform(1 - spread, 1 + spread, len(values)))))

    def soften(element, suffix):
        element.set(f"solref{suffix}", f"{draw(0.003, 0.04)} {draw(0.8, 1.2)}")
        shape = f"{draw(0.001, 0.02)} {draw(0.2, 0.8)} {generator.choice([1, 3]) if suffix else 2}"
        element.set(f"solimp{suffix}", f"{draw(0.3, 0.8)} {draw(0.8, 0.97)} {shape}")
        element.set("margin", draw(0, 0.01))

    for body in root.iter("body"):
        scale(body, "pos", 0.1)
        for geom in body.findall("geom"):
            geom.attrib.update(density=draw(500, 2000), friction=draw(0.2, 2.5))
            scale(geom, "size")
            scale(geom, "fromto")
            soften(geom, "")
        for joint in body.findall("joint"):
            joint.attrib.update(
                armature=draw(0.05, 0.5), damping=draw(0, 2), stiffness=draw(0, 5), springref=draw(0, 0.2)
            )
            scale(joint, "range")
            soften(joint, "limit")
    for motor in root.find("actuator"):
        scale(motor, "gear")
        motor.set("ctrlrange", f"{draw(-1, -0.5)} {draw(0.5, 1)}")
    root.find("option").set("gravity", f"{draw(-1, 1)} {draw(-1, 1)} {draw(-11, -5)}")
