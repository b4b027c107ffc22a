"""Playing one episode in each environment of a vector."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from evorun.compute.arrays import HOST, Array
from evorun.environments.measures import VectorMeasures, has_bounds, share_at_bounds
from evorun.environments.rewards import BONUS_KEYS
from evorun.policies.actions import decoder, masked
from evorun.policies.masks import MASK_KEY, allowed_rows, info_of
from evorun.policies.normalizer import Normalizer
from evorun.policies.policy import PolicySpec
from evorun.policies.spaces import flat_rows, observation_encoder
from evorun.rollouts.actors import Cast
from evorun.rollouts.interface import Episodes
from evorun.rollouts.tapes import Recorder
from evorun.support.errors import UsageError

_STEPS_BETWEEN_LOOKS = 7  # at the actions, which costs a tenth of a cheap step


class Lockstep:
    """`task` names the environment in messages."""

    def __init__(self, spec: PolicySpec, task: str) -> None:
        self._spec, self._task, self._decode = spec, task, decoder(spec.action_space)
        self._casts = {(1, 1): Cast(spec)}  # so that no generation waits for the kernel

    @cached_property
    def _torch_network(self) -> Any:
        from evorun.networks.batched import BatchedNetwork  # only the workers that need torch pay for its import

        return BatchedNetwork(self._spec.network, HOST)

    def cast(self, members: Array, episodes_each: int, normalizer: Normalizer) -> Cast:
        shape = len(members), episodes_each
        cast = self._casts[shape] = self._casts.get(shape) or Cast(self._spec, *shape)
        cast.begin(normalizer)
        if cast.has_network:
            cast.load(members)
        else:
            self._torch_network.begin(members, episodes_each)
        return cast

    def episodes(self, envs: Any, cast: Cast, seed: int, max_steps: int, recorder: Recorder | None) -> Episodes:
        """An environment whose episode has ended goes on, and no longer counts."""
        count, needs_resets = envs.num_envs, envs.metadata.get("autoreset_mode") in (AutoresetMode.DISABLED, "Disabled")
        returns, bonuses, lengths = np.zeros(count), np.zeros(count), np.full(count, max_steps)
        playing, was_masked, measures = np.ones(count, bool), False, VectorMeasures(count)
        space, at_bounds, looks = self._spec.action_space, np.zeros(count), np.zeros(count)
        observations, infos = envs.reset(seed=seed)
        cast.observations[:] = self._rows(envs, observations)
        for length in range(1, max_steps + 1):
            has_masks = bool(infos) and MASK_KEY in infos and self._spec.masked is not None
            actions = self._actions(cast, infos if has_masks else None)
            if recorder:
                actions = recorder.explore(cast.observations, actions)
            if length % _STEPS_BETWEEN_LOOKS == 1 and has_bounds(space):
                at_bounds, looks = at_bounds + playing * share_at_bounds(space, actions, 1), looks + playing
            observations, rewards, terminated, truncated, infos = envs.step(actions)
            cast.observations[:], was_masked = self._rows(envs, observations), was_masked or has_masks
            np.add(returns, np.asarray(rewards).reshape(count), returns, where=playing)
            if recorder:
                recorder.add(np.reshape(rewards, count), np.reshape(terminated, count))
            if infos:
                np.add(bonuses, _survival_bonuses(infos), bonuses, where=playing)
                measures.add(infos, playing)
            if np.count_nonzero(ended := np.logical_or(terminated, truncated).reshape(count)):
                lengths[playing & ended] = length
                if recorder and (playing & ended).any():
                    self._note_ends(envs, cast, playing & ended, infos, recorder)
                cast.playing[:] = playing = playing & ~ended
                if not np.count_nonzero(playing):
                    break
                if needs_resets:
                    infos = self._reset(envs, cast, ended, infos)
        shares = at_bounds / looks if looks.all() else np.full(count, np.nan)
        played = Episodes(
            returns, lengths, bonuses, *cast.seen(lengths), np.full(count, was_masked), shares, measures.means()
        )
        if not recorder:
            return played
        recorder.end(playing, cast.observations[playing])
        return played._replace(tapes=recorder.tapes(lengths))

    def _note_ends(self, envs: Any, cast: Cast, ended: Array, infos: Any, recorder: Recorder) -> None:
        if envs.metadata.get("autoreset_mode") not in (AutoresetMode.SAME_STEP, "SameStep"):
            recorder.end(ended, cast.observations[ended])
        elif "final_obs" in (infos or {}):
            encode = observation_encoder(self._spec.observation_space)
            recorder.end(ended, [encode(infos["final_obs"][row]) for row in np.flatnonzero(ended)])
        else:
            raise UsageError(f'{self._task} resets in the same step, so strategy=erl needs its info["final_obs"].')

    def _rows(self, envs: Any, observations: Any) -> Array:
        return flat_rows(self._spec.observation_space, observations, envs.num_envs)

    def _actions(self, cast: Cast, with_masks: Mapping[str, Any] | None) -> Any:
        cast.think()
        space, count = self._spec.action_space, len(cast.playing)
        if cast.has_actions and not with_masks:
            return cast.actions.reshape(count, *space.shape or ()).copy()
        outputs = cast.outputs if cast.has_network else self._torch_network.forward(cast.inputs)
        if with_masks:
            outputs = masked(outputs, allowed_rows(space, with_masks, count))
        return self._decode(outputs)

    def _reset(self, envs: Any, cast: Cast, ended: Array, infos: Any) -> Any:
        """Returns an `info` with the masks of both the restarted and the other environments."""
        observations, restarted = envs.reset(options={"reset_mask": ended})
        rows = self._rows(envs, observations)
        if not np.array_equal(rows[~ended], cast.observations[~ended], equal_nan=True):
            raise UsageError(f'{self._task} has autoreset disabled, so reset must obey options["reset_mask"].')
        if MASK_KEY not in (infos or {}):
            return infos
        return {MASK_KEY: [info_of(restarted if end else infos, row).get(MASK_KEY) for row, end in enumerate(ended)]}


def _survival_bonuses(infos: Mapping[str, Any]) -> Array:
    """With same-step autoreset, a last step's is in `final_info`."""
    bonuses: Any = 0.0
    for source in (infos, infos.get("final_info")):
        if isinstance(source, Mapping) and (key := next((key for key in BONUS_KEYS if key in source), None)):
            bonuses = np.where(source.get(f"_{key}", source is infos or infos["_final_info"]), source[key], bonuses)
    return bonuses
