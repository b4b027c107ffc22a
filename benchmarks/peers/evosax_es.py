"""evosax's Open_ES on gymnax, jitted, with the generations under `scan`."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import optax
from evosax.algorithms import Open_ES
from evosax.problems import GymnaxProblem
from evosax.problems.networks import MLP


def trainer(
    env: str, network: MLP, population: int, generations: int, key: jax.Array
) -> tuple[Callable[..., Any], Any]:
    """A function that trains for that many generations and returns their mean returns; and its first state."""
    problem = GymnaxProblem(env, network, num_rollouts=1, use_normalize_obs=True)
    solution = problem.sample(key)
    es = Open_ES(population, solution, optimizer=optax.adam(0.1), std_schedule=optax.constant_schedule(0.1))

    def generation(carry: Any, _: None) -> tuple[Any, jax.Array]:
        key, state, problem_state = carry
        key, ask_key, play_key, tell_key = jax.random.split(key, 4)
        members, state = es.ask(ask_key, state, es.default_params)
        returns, problem_state, _ = problem.eval(play_key, members, problem_state)
        state, _ = es.tell(tell_key, members, -returns, state, es.default_params)
        return (key, state, problem_state), returns.mean()

    first = (key, es.init(key, solution, es.default_params), problem.init(key))
    return jax.jit(lambda carry: jax.lax.scan(generation, carry, length=generations)), first


def speed(hidden: list[int], population: int) -> dict[str, float]:
    """With the fastest of JAX's generators."""
    return {
        "steps_per_second": max(speed_with(hidden, name, population) for name in ("threefry2x32", "rbg", "unsafe_rbg"))
    }


def speed_with(hidden: list[int], generator: str, population: int) -> float:
    network = MLP((*hidden, 1), output_fn=lambda x, _key: 2 * x)
    generations = (5 if len(hidden) > 1 else 30) * (1 if jax.default_backend() == "cpu" else 4)
    train, carry = trainer("Pendulum-v1", network, population, generations, jax.random.key(0, impl=generator))
    seconds = []
    for _ in range(4):  # the first compiles
        started = time.perf_counter()
        carry, _ = jax.block_until_ready(train(carry))
        seconds.append(time.perf_counter() - started)
    return generations * population * 200 / min(seconds)


def solve(seed: int) -> dict[str, float]:
    """Until the population's mean passes Gymnasium's threshold, with no check in the real environment."""
    network = MLP((16, 2), output_fn=lambda x, _key: x.argmax(axis=-1))
    train, carry = trainer("CartPole-v1", network, 128, 5, jax.random.key(seed))
    for _ in range(200):
        carry, means = train(carry)
        if means.max() >= 475:
            return {"mean": float(means.max())}
    raise RuntimeError("not solved")


if __name__ == "__main__":
    mode, first, *rest = sys.argv[1:]
    print(json.dumps(speed(json.loads(first), int(rest[0])) if mode == "speed" else solve(int(first))))
