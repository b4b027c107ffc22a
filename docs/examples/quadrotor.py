"""A quadrotor that is to fly to the origin and hover there, in gusts."""

import numpy as np
from gymnasium.spaces import Box

from evorun.tasks import Simulator, register

DT, GRAVITY, INERTIA = 0.02, 9.81, np.array([0.01, 0.01, 0.02])
# The torque of each rotor's thrust, about the body's three axes.
LEVERS = np.array([[0.12, -0.12, -0.12, 0.12], [-0.12, -0.12, 0.12, 0.12], [0.02, -0.02, 0.02, -0.02]])


class Quadrotor(Simulator):
    action_space = Box(-1, 1, (4,))

    def __init__(self, mass=1.0, gusts=0.5):
        self.mass, self.gusts = mass, gusts

    def start(self, random):
        return random.uniform(-1, 1, 3), np.zeros(3), random.uniform(-0.2, 0.2, 3), np.zeros(3)

    def advance(self, state, action, random):
        position, velocity, angles, spin = state.reshape(4, 3)
        (sin_roll, sin_pitch, sin_yaw), (cos_roll, cos_pitch, cos_yaw) = np.sin(angles), np.cos(angles)
        thrusts = GRAVITY / 4 * (1 + 0.5 * action)
        up = np.stack(
            [
                cos_yaw * sin_pitch * cos_roll + sin_yaw * sin_roll,
                sin_yaw * sin_pitch * cos_roll - cos_yaw * sin_roll,
                cos_pitch * cos_roll,
            ]
        )
        force = up * thrusts.sum() - 0.1 * velocity + random.normal(0, self.gusts, 3)
        velocity = velocity + DT * (force / self.mass - [0, 0, GRAVITY])
        spin = spin + DT * (LEVERS @ thrusts - 0.01 * spin) / INERTIA
        turn = spin[1] * sin_roll + spin[2] * cos_roll
        rates = [spin[0] + turn * sin_pitch / cos_pitch, spin[1] * cos_roll - spin[2] * sin_roll, turn / cos_pitch]
        position, angles = position + DT * velocity, angles + DT * np.stack(rates)

        distance = np.linalg.norm(position)
        crashed = (distance > 4) | (up[2] < 0.3)
        return [position, velocity, angles, spin], np.exp(-distance), crashed, {"distance": distance}


register("Quadrotor-v0", Quadrotor, max_episode_steps=250)
