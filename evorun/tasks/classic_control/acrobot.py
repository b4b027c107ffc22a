"""Acrobot, with the equations of Sutton and Barto's book. The state is θ₁, θ₂, θ̇₁, θ̇₂."""

from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from evorun.physics.integrators import RK4_STAGES
from evorun.tasks import Simulator, wrap_angle

# Each link has a mass, a length and a moment of 1, and its centre halfway.
SHOULDER_INERTIA = 3.5  # of both links about the shoulder, less the coupling
ELBOW_INERTIA, COUPLING = 1.25, 0.5
UPPER_WEIGHT, LOWER_WEIGHT = 1.5 * 9.8, 0.5 * 9.8  # gravity's torque on a level link
TIMESTEP, MAX_SPINS = 0.2, np.array([4 * np.pi, 9 * np.pi])


class Acrobot(Simulator):
    action_space = Discrete(3)

    def start(self, random: Any) -> Any:
        return random.uniform(-0.1, 0.1, 4)

    def observe(self, state: Any) -> Any:
        return np.cos(state[0]), np.sin(state[0]), np.cos(state[1]), np.sin(state[1]), state[2:]

    def advance(self, state: Any, action: Any, random: Any) -> tuple[Any, ...]:
        start = trial = state
        for weight, lead in RK4_STAGES:
            rates = _rates(trial, action - 1)
            state, trial = state + weight * TIMESTEP * rates, start + lead * TIMESTEP * rates
        shoulder, elbow = angles = wrap_angle(state[:2])
        reached = -np.cos(shoulder) - np.cos(shoulder + elbow) > 1
        return (angles, np.clip(state[2:], -MAX_SPINS, MAX_SPINS)), np.where(reached, 0.0, -1.0), reached


def _rates(state: Any, torque: Any) -> Any:
    (sin1, sin2), (cos1, cos2), (shoulder_spin, elbow_spin) = np.sin(state[:2]), np.cos(state[:2]), state[2:]
    d1, d2, swing = SHOULDER_INERTIA + 2 * COUPLING * cos2, ELBOW_INERTIA + COUPLING * cos2, COUPLING * sin2
    phi2 = LOWER_WEIGHT * (sin1 * cos2 + cos1 * sin2)
    phi1 = UPPER_WEIGHT * sin1 + phi2 - swing * elbow_spin * (elbow_spin + 2 * shoulder_spin)
    elbow_torque = torque + d2 / d1 * phi1 - swing * shoulder_spin * shoulder_spin - phi2
    elbow_acceleration = elbow_torque / (ELBOW_INERTIA - d2 / d1 * d2)
    return np.stack([shoulder_spin, elbow_spin, -(d2 * elbow_acceleration + phi1) / d1, elbow_acceleration])
