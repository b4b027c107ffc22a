"""Writes mctx_searches.json. Run it with the Python of the peers, `.venv-peers/bin/python`.

Each search is of the empty Connect Four board, with a random linear network, and too short to reach the end of a game.
"""

import functools
import json
from pathlib import Path

import jax
import jax.numpy as jnp
import mctx
import numpy as np

EXPLORATION, VALUE_SCALE = 1.5, 0.1


def outputs(weights, board):
    """`board` is −1 for an empty cell, and else its player."""
    player = (board >= 0).sum((1, 2)) % 2
    planes = [board == 0, board == 1, board < 0, jnp.broadcast_to(player[:, None, None], board.shape)]
    signal = jnp.stack(planes, 1).reshape(len(board), -1).astype(jnp.float32) @ weights.T
    return signal[:, :-1], jnp.tanh(signal[:, -1]), player


def expand(weights, _key, action, board):
    height = (board[0, :, action[0]] >= 0).sum()
    board = board.at[0, height, action[0]].set(outputs(weights, board)[2][0])
    logits, value, _ = outputs(weights, board)
    return mctx.RecurrentFnOutput(reward=0 * value, discount=0 * value - 1, prior_logits=logits, value=value), board


def untried_as_position(tree, node):
    return jnp.where(tree.children_visits[node] > 0, tree.qvalues(node), tree.raw_values[node])


@functools.partial(jax.jit, static_argnums=(2, 3))
def searched(weights, gumbel, simulations, candidates):
    puct = functools.partial(
        mctx.muzero_action_selection, pb_c_init=EXPLORATION, pb_c_base=1e12, qtransform=untried_as_position
    )
    completed = functools.partial(mctx.qtransform_completed_by_mix_value, value_scale=VALUE_SCALE, rescale_values=False)
    halving = functools.partial(
        mctx.gumbel_muzero_root_action_selection,
        num_simulations=simulations,
        max_num_considered_actions=candidates,
        qtransform=completed,
    )
    logits, value, _ = outputs(weights, board := jnp.full((1, 6, 7), -1))
    tree = mctx.search(
        weights,
        jax.random.key(0),
        root=mctx.RootFnOutput(prior_logits=logits, value=value, embedding=board),
        recurrent_fn=expand,
        root_action_selection_fn=halving if candidates else functools.partial(puct, depth=0),
        interior_action_selection_fn=puct,
        num_simulations=simulations,
        invalid_actions=jnp.zeros((1, 7)),
        extra_data=mctx.GumbelMuZeroExtraData(root_gumbel=gumbel[None]),
    )
    visits, improved = tree.summary().visit_counts[0], logits[0] + jax.vmap(completed, (0, None))(tree, 0)[0]
    return visits, jax.nn.softmax(improved), jnp.where(visits == visits.max(), improved + gumbel, -jnp.inf).argmax()


cases = []
for simulations, candidates in ((3, 16), (16, 4), (16, 16), (40, 16), (40, 0)):
    for seed in range(8):
        generator = np.random.default_rng(seed)
        weights, gumbel = generator.normal(0, 0.1, (8, 168)), generator.gumbel(size=7)
        visits, policy, action = (part.tolist() for part in searched(weights, gumbel, simulations, candidates))
        found = {"policy": [round(share, 6) for share in policy], "action": action} if candidates else {}
        cases.append({"simulations": simulations, "candidates": candidates, "seed": seed, "visits": visits, **found})
Path(__file__).with_name("mctx_searches.json").write_text("[\n" + ",\n".join(map(json.dumps, cases)) + "\n]\n")
