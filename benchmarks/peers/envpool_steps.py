"""EnvPool under random actions, with the best of some numbers of environments."""

import json
import sys
import time

import envpool
import numpy as np


def speed(env_id: str, threads: int, count: int) -> float:
    envs = envpool.make_gymnasium(env_id, num_envs=count, num_threads=threads)
    envs.reset()
    space, generator = envs.action_space, np.random.default_rng(0)
    started, steps = time.perf_counter(), 0
    while time.perf_counter() - started < 2:
        envs.step(generator.uniform(space.low, space.high, (count, *space.shape)))
        steps += count
    return steps / (time.perf_counter() - started)


print(json.dumps({"steps_per_second": max(speed(sys.argv[1], int(sys.argv[2]), count) for count in (16, 256))}))
