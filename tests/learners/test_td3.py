import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import bits
from stable_baselines3 import TD3 as TheirTD3
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from torch import nn
from torch.nn.utils import parameters_to_vector

from evorun.learners.td3 import TD3, Rules, Stepping, size_of
from evorun.optim import Ranger

INPUTS, ACTIONS = 19, 3


class Spaces(gym.Env):
    observation_space, action_space = gym.spaces.Box(-9, 9, (INPUTS,)), gym.spaces.Box(-1, 1, (ACTIONS,))


def flat(module):
    return parameters_to_vector(module.parameters()).detach().numpy()


def made(hidden, weights, activation, critic_hidden, batch, make_optimizer, by_layer=False):
    rules, stepping = Rules(batch, 0.9, 0.1, 0.7, 0.9, 2), Stepping(lambda m: make_optimizer(m.parameters()), by_layer)
    td3 = TD3([INPUTS, *hidden, ACTIONS], weights, activation, critic_hidden, rules, stepping, 0)
    td3.start()
    return td3


def batches(count, size):
    rows = np.random.default_rng(0).normal(size=(count, size, 2 * (INPUTS + ACTIONS) + 2)).astype(np.float32)
    rows[..., -1] = rows[..., -1] > -0.5
    return rows


@pytest.mark.parametrize(
    ("activation", "kind", "hidden", "critic_hidden", "batch"),
    [
        ("relu", nn.ReLU, [32, 16], [64, 48], 256),
        ("relu", nn.ReLU, [], [1], 1),
        ("tanh", nn.Tanh, [7], [17, 5, 33], 150),
        ("softsign", nn.Softsign, [5, 13], [], 23),
    ],
)
def test_updates_are_those_of_stable_baselines(activation, kind, hidden, critic_hidden, batch):
    """With plain descent, which hides no wrong factor; and with actions clipped, as ours are, and not squashed."""
    networks = {
        "net_arch": {"pi": hidden, "qf": critic_hidden},
        "activation_fn": kind,
        "optimizer_class": torch.optim.SGD,
    }
    rules = {"gamma": 0.9, "tau": 0.1, "target_policy_noise": 0.7, "target_noise_clip": 0.9, "learning_rate": 0.05}
    theirs = TheirTD3("MlpPolicy", Spaces(), buffer_size=9, policy_kwargs=networks, seed=0, device="cpu", **rules)
    theirs.set_logger(Logger(None, []))
    for actor in (theirs.actor, theirs.actor_target):
        actor.mu[-1] = nn.Hardtanh()
        actor.mu[-2].weight.data *= 0.3
    ours = made(hidden, flat(theirs.actor), activation, critic_hidden, batch, lambda p: torch.optim.SGD(p, 0.05), True)
    ours.critics.weights[:] = ours.critics.slow[:] = flat(theirs.critic)

    for seed, rows in enumerate(torch.from_numpy(batches(6, batch))):
        inputs, actions, after, noise, rewards, goes_on = rows.split([INPUTS, ACTIONS, INPUTS, ACTIONS, 1, 1], 1)
        torch.manual_seed(seed)
        noise[:] = torch.randn(batch, ACTIONS)
        samples = ReplayBufferSamples(inputs, actions, after, 1 - goes_on, rewards)
        theirs.replay_buffer.sample = lambda *_, samples=samples, **__: samples
        torch.manual_seed(seed)
        theirs.train(1, batch)
        ours.learn(rows[None].numpy(), 2)
        assert ours.critic_loss() == pytest.approx(theirs.logger.name_to_value["train/critic_loss"], rel=1e-4)
    for trained, name in ((ours.actor, "actor"), (ours.critics, "critic")):
        np.testing.assert_allclose(trained.weights, flat(getattr(theirs, name)), atol=2e-6)
        np.testing.assert_allclose(trained.slow, flat(getattr(theirs, f"{name}_target")), atol=2e-6)


def test_threads_change_no_bit():
    weights, states = np.random.default_rng(0).normal(0, 0.1, size_of([INPUTS, 32, ACTIONS])), []
    for threads in (1, 2, 5):
        td3 = made([32], weights, "relu", [96, 96], 600, Ranger)
        td3.learn(batches(30, 600), threads)
        states.append(bits(td3.state_dict()))
    assert states[0] == states[1] == states[2]


def test_an_actor_beyond_its_bounds_comes_back_and_one_pushed_out_stays_at_them():
    weights = np.append(np.zeros(INPUTS * ACTIONS), [3, -3, 0])
    td3, rows = made([], weights, "relu", [32], 64, lambda p: Ranger(p, 0.02, lookahead=False)), batches(1500, 64)
    rows[..., :INPUTS], actions = 0, rows[..., INPUTS : INPUTS + ACTIONS]
    actions[:] = np.random.default_rng(1).uniform(-1, 1, actions.shape)
    rows[..., -2], rows[..., -1] = actions[..., 2] - abs(actions[..., :2] - [-0.5, 0.2]).sum(axis=-1), 0
    td3.learn(rows, 1)
    np.testing.assert_allclose(td3.actor.weights[-ACTIONS:], [-0.5, 0.2, 1], atol=0.15)
