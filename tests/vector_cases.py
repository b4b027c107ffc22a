"""Stepping a compiled vector environment beside Gymnasium's `SyncVectorEnv` of the real one."""

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode


def assert_same_as_sync(env_id, mode, steps, tolerance=1e-4, precision="float32", **keywords):
    """Returns how many episodes ended. Continuous actions go beyond their bounds."""
    ours = gym.make_vec(f"evorun.tasks:evorun/{env_id}", 11, autoreset_mode=mode, precision=precision, **keywords)
    real, ended = gym.make_vec(env_id, 11, "sync", {"autoreset_mode": mode}, **keywords), 0
    assert (ours.observation_space, ours.action_space) == (real.observation_space, real.action_space)

    def both(method, *arguments, **options):
        (*actual, info), (*expected, real_info) = (
            getattr(envs, method)(*arguments, **options) for envs in (ours, real)
        )
        assert ("final_obs" in info) == ("final_obs" in real_info)
        if "final_obs" in info:
            actual.append(np.stack(info["final_obs"][info["_final_obs"]]))
            expected.append(np.stack(real_info["final_obs"][real_info["_final_obs"]]))
        for mine, theirs in zip(actual, expected, strict=True):
            np.testing.assert_allclose(mine, theirs, tolerance, tolerance, strict=True)
        for key in info.keys() & real_info.keys() & {"reward_survive", "_reward_survive"}:
            np.testing.assert_allclose(info[key], real_info[key])
        return expected

    both("reset", seed=7)
    real.action_space.seed(0)
    for _ in range(steps):
        actions = real.action_space.sample()
        _, _, terminated, truncated, *_ = both("step", actions * 1.2 if actions.ndim > 1 else actions)
        ended += (mask := terminated | truncated).sum()
        if mode is AutoresetMode.DISABLED and mask.any():
            for envs in (ours, real):
                envs.reset(options={"reset_mask": mask})
    both("reset", seed=list(range(20, 31)))
    return ended
