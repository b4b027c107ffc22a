"""Gumbel search by mctx on pgx's Connect Four, jitted, with its fastest size of batch."""

import json
import sys
import time

import jax
import jax.numpy as jnp
import mctx
import pgx

SIMULATIONS, MOVES = int(sys.argv[1]), 8
ENV = pgx.make("connect_four")
SIZES = (84, 128, 128, 8)
WEIGHTS = [jax.random.normal(jax.random.key(n), SIZES[n : n + 2]) / SIZES[n] ** 0.5 for n in range(3)]


def network(state: pgx.State) -> tuple[jax.Array, jax.Array]:
    signal = state.observation.reshape(-1, SIZES[0]).astype(jnp.float32)
    for weight in WEIGHTS[:-1]:
        signal = jax.nn.relu(signal @ weight)
    outputs = signal @ WEIGHTS[-1]
    return jnp.where(state.legal_action_mask, outputs[:, :-1], -1e9), jnp.tanh(outputs[:, -1])


def expand(_: None, _key: jax.Array, action: jax.Array, state: pgx.State) -> tuple[mctx.RecurrentFnOutput, pgx.State]:
    following = jax.vmap(ENV.step)(state, action)
    logits, value = network(following)
    reward, going = following.rewards[jnp.arange(len(action)), state.current_player], 1.0 - following.terminated
    return mctx.RecurrentFnOutput(reward=reward, discount=-going, prior_logits=logits, value=value * going), following


@jax.jit
def move(state: pgx.State, key: jax.Array) -> pgx.State:
    logits, value = network(state)
    root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=state)
    found = mctx.gumbel_muzero_policy(None, key, root, expand, SIMULATIONS, ~state.legal_action_mask)
    return jax.vmap(ENV.step)(state, found.action)


def speed(games: int) -> float:
    state = jax.block_until_ready(
        move(jax.vmap(ENV.init)(jax.random.split(jax.random.key(0), games)), jax.random.key(0))
    )
    started = time.perf_counter()
    for number in range(MOVES):
        state = move(state, jax.random.key(number))
    jax.block_until_ready(state)
    return games * MOVES * SIMULATIONS / (time.perf_counter() - started)


print(json.dumps({"speed": max(map(speed, (32, 128, 512)))}))
