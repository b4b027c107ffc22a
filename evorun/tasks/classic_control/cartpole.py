"""CartPole (Barto, Sutton and Anderson 1983). The state is x, ẋ, θ, θ̇."""

from typing import Any, NamedTuple

from evorun.compiler.lanes import Lanes, Slots, convert, inlined, where
from evorun.compiler.maths import sin_cos
from evorun.tasks.task import Outcome, Random, Task, between

KEYWORDS = {"sutton_barto_reward"}


class CartPole(NamedTuple):
    gravity: float
    pole_share: float  # of the total mass
    half_length: float
    push: float  # force over total mass
    timestep: float
    x_limit: float
    angle_limit: float
    reward_up: float
    reward_fallen: float


@inlined
def reset(_: CartPole, state: Slots[Lanes], random: Random) -> None:
    for i in range(len(state)):
        state[i] = between(-0.05, 0.05, random.uniform[i])


@inlined
def observe(_: CartPole, state: Slots[Lanes], observation: Slots[Lanes]) -> None:
    for i in range(len(state)):
        observation[i] = state[i]


@inlined
def step(cart: CartPole, state: Slots[Lanes], action: Slots[Lanes], _measures: Slots[Lanes]) -> Outcome:
    x, speed, angle, spin = state[0], state[1], state[2], state[3]
    sine, cosine = sin_cos(angle)
    lever = cart.pole_share * cart.half_length
    drive = (2.0 * action[0] - 1.0) * cart.push + lever * spin * spin * sine
    inertia = cart.half_length * (4 / 3 - cart.pole_share * cosine * cosine)
    angular_acceleration = (cart.gravity * sine - cosine * drive) / inertia

    state[0] = x + cart.timestep * speed
    state[1] = speed + cart.timestep * (drive - lever * cosine * angular_acceleration)
    state[2] = angle + cart.timestep * spin
    state[3] = spin + cart.timestep * angular_acceleration
    fallen = (abs(state[0]) > cart.x_limit) | (abs(state[2]) > cart.angle_limit)
    return Outcome(where(fallen, cart.reward_fallen, convert(x, cart.reward_up)), fallen)


def task(env: Any) -> Task:
    reward_up, reward_fallen = (0.0, -1.0) if env._sutton_barto_reward else (1.0, 1.0)
    cart = CartPole(
        gravity=env.gravity,
        pole_share=env.masspole / env.total_mass,
        half_length=env.length,
        push=env.force_mag / env.total_mass,
        timestep=env.tau,
        x_limit=env.x_threshold,
        angle_limit=env.theta_threshold_radians,
        reward_up=reward_up,
        reward_fallen=reward_fallen,
    )
    return Task(cart, reset, observe, step, 4, env.observation_space, env.action_space)
