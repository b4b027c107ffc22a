"""Layers, lowest first: our files, the settings tuned for the task, the user's files, the overrides."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hydra._internal.config_loader_impl import get_overrides_dirname
from hydra.core.override_parser.types import Override

from evorun.config import presets
from evorun.config.checks import check_whole, component_outline
from evorun.config.files import GROUPS, TYPED, Setting, choices, flat, is_standing_group
from evorun.config.interpolation import Tree, escaped, is_referred_to
from evorun.config.overrides import is_for_hydra, refuse_unsupported, single_run_overrides
from evorun.config.schema import Config
from evorun.config.sources import Selection, Sources
from evorun.support.errors import UsageError
from evorun.support.nested import leaves

_log = logging.getLogger(__name__)


class Draft(NamedTuple):
    """A configuration that is put together, and not yet checked."""

    tree: Tree
    preset: list[Setting]
    yours: list[Setting]
    selection: Selection
    picked: Collection[str]  # the groups that the command line chooses in

    def checked(self) -> Config:
        given, preset = flat(self.yours), flat(self.preset)
        _refuse_other_kind(given, preset)
        config = check_whole(self.tree.job(), self._is_helper)
        # A file may repeat a default that a preset has replaced, or what an earlier preset had.
        saved = [setting for layer in self.selection.layers if layer.file.is_saved for setting in layer.settings]
        usual = [item for setting in self.preset + saved for item in flat([setting]).items()]
        changed = [key for key, value in leaves(config.plain()) if key in given and (key, value) not in usual]
        _refuse_idle_settings(config, changed)
        return config

    def chosen(self) -> dict[str, Any]:
        """What the user has set, resolved. An earlier run's file sets everything, and so says nothing."""
        saved = {layer.file.origin for layer in self.selection.layers if layer.file.is_saved}
        given = flat([setting for setting in self.yours if setting.origin not in saved])
        values = dict(leaves(self.tree.job()))
        return {f"{group}.name": self.selection.chosen[group] for group in GROUPS if group in self.picked} | {
            key: values[key] for key in given if key in values
        }

    def _is_helper(self, key: str) -> bool:
        """One in a file stays a helper when what reads it is overridden. One that is typed must have an effect."""
        origin = next((setting.origin for setting in reversed(self.yours) if key in flat([setting])), None)
        readers = [self.preset + self.yours, *(layer.settings for layer in self.selection.layers if origin != TYPED)]
        if any(is_referred_to(key, flat(settings)) for settings in readers):
            return True
        if key in flat(self.preset) and key.startswith("tuning."):
            if origin:
                raise UsageError(f"{key} would do nothing: this optimizer.lr does not use it. Leave one of them out.")
            return True
        for layer in self.selection.layers:
            if (
                layer.file.origin == origin
                and not layer.file.package
                and not layer.name.startswith(GROUPS)
                and layer.file.content.keys() & Config.model_fields
            ):
                raise UsageError(f"{origin} sets {key}. For the top level, begin that file with # @package _global_.")
        return False


def compose(overrides: Sequence[str], sources: Sources | None = None) -> Config:
    return draft(single_run_overrides(overrides), sources or Sources()).checked()


def draft(
    overrides: list[Override],
    sources: Sources,
    number: int = 0,
    keeping: Collection[str] = (),
    is_partial: bool = False,
) -> Draft:
    """`number` is the job's. Choosing a group replaces its section in the files of --config, but for `keeping`."""
    picks, typed = _picks_and_values(overrides, sources)
    selection, replaced = sources.select([*picks.values()], is_partial), picks.keys() - {*keeping}
    preset, yours = _layered(selection, selection.chosen, replaced, typed, sources)
    for key in [*flat(yours), *picks, *(group for layer in selection.layers for group in layer.file.choices)]:
        refuse_unsupported(key)

    base = _hydra_section(overrides, number, flat(yours))
    values = _current(base, preset, yours)
    saved = {layer.file.origin for layer in selection.layers if layer.file.is_saved}
    env, implied = selection.chosen["env"], []
    if "env.id" in flat([setting for setting in yours if setting.origin not in saved]) and (
        other := presets.implied_env(env, flat(preset), values["env.id"])
    ):
        implied.append(f"env={other}")
        selection = sources.select([*picks.values(), *implied], is_partial)
    if "policy" not in picks and (policy := _implied_policy(selection, yours)):
        implied.append(f"policy={policy}")
        selection = sources.select([*picks.values(), *implied], is_partial)
    if implied:
        preset, yours = _layered(selection, {**selection.chosen, "env": env}, replaced, typed, sources)
        yours = [setting for setting in yours if setting.key != "env.name" or selection.chosen["env"] == env]
        values = _current(base, preset, yours)

    base["hydra"]["runtime"]["choices"] = dict(selection.chosen)
    preset += presets.adjustments(flat(preset), {key: values[key] for key in flat(yours)}, values)
    tree = Tree(base, [setting for setting in preset + yours if not setting.key.startswith(presets.TUNED)])
    return Draft(tree, preset, yours, selection, set(picks))


def _implied_policy(selection: Selection, yours: list[Setting]) -> str | None:
    """A game's preset names one for self-play alone, and the user's own choice comes first."""
    files = [layer.file for layer in selection.layers]
    is_chosen = selection.chosen["policy"] != "mlp" or any(
        "policy" in file.first_choices | file.choices for file in files
    )
    if is_chosen or "policy._target_" in flat(yours) or selection.chosen["strategy"] != "alphazero":
        return None
    return flat([setting for layer in selection.layers for setting in layer.settings]).get(presets.SELF_PLAY_POLICY)


def _picks_and_values(overrides: list[Override], sources: Sources) -> tuple[dict[str, str], list[Setting]]:
    """The overrides of groups, as Hydra takes them, and the others."""
    picks, values = {}, []
    for override in overrides:
        key, value = override.key_or_group, override.value()
        if is_standing_group(group := key.removesuffix(".name")):
            picks[group] = f"{group}={override.get_value_element_as_str() if type(value) is str else repr(str(value))}"
        elif sources.is_group(key) and not isinstance(value, dict):
            picks[override.get_key_element()] = str(override.input_line)
        else:
            values.append(Setting(key, value))
    return picks, values


def _layered(
    selection: Selection, chosen: dict[str, Any], replaced: set[str], typed: list[Setting], sources: Sources
) -> tuple[list[Setting], list[Setting]]:
    """The presets' settings, and the user's."""
    named = (group for group in GROUPS if group != "cluster")  # whose name is its kind
    ours = [setting for layer in selection.layers if layer.is_ours for setting in layer.settings]
    ours += [Setting(f"{group}.name", selection.chosen[group], "the group's choice") for group in named]
    yours = []
    for layer in (layer for layer in selection.layers if not layer.is_ours):
        dropped = {group for group, name in layer.file.choices.items() if layer.file.is_saved and chosen[group] != name}
        dropped |= set() if layer.chosen_later is None else {*GROUPS} & (layer.chosen_later | replaced)
        yours += [setting for setting in layer.settings if setting.key.partition(".")[0] not in dropped]
    yours += typed

    strategies = [layer.name.removeprefix("strategy/") for layer in selection.options("strategy")]
    preset = ours + presets.tuned(ours, yours, strategies, choices("strategy", sources.folders))
    return presets.for_final_optimizer(preset, yours, {layer.file.origin for layer in selection.options("optimizer")})


def _hydra_section(overrides: list[Override], number: int, given: dict[str, Any]) -> dict[str, Any]:
    """What interpolations can read of Hydra's own."""
    form = {"exclude_keys": [], "item_sep": ",", "kv_sep": "="}
    form = {name: given.get(f"hydra.job.config.override_dirname.{name}", usual) for name, usual in form.items()}
    dirname = get_overrides_dirname([o for o in overrides if not is_for_hydra(o.key_or_group)], **form)  # type: ignore[arg-type]
    job = {"num": number, "id": str(number), "name": "evorun", "override_dirname": dirname}
    return {"hydra": escaped({"job": job, "runtime": {"cwd": str(Path.cwd())}, "sweep": {"subdir": str(number)}})}


def _current(base: dict[str, Any], preset: list[Setting], yours: list[Setting]) -> dict[str, Any]:
    """The values that the presets' adjustments depend on. Only the user's may need resolving, which is slow."""
    is_plain = not any("${" in str(setting.value) for setting in yours)
    return flat(preset + yours) | ({} if is_plain else dict(leaves(Tree(base, preset + yours).so_far())))


def _refuse_other_kind(given: dict[str, Any], preset: dict[str, Any]) -> None:
    is_game = preset.get("env.opponent", given.get("env.opponent")) is not None
    for key in ("env.max_steps", "env.reuse", "env.wrappers") if is_game else ("env.opponent",):
        if given.get(key) not in (None, []):
            raise UsageError(
                f"{key} is {'not' if is_game else 'only'} for games, and this is env={preset['env.name']}."
            )
    if is_game and given.get("env.opponent", "") is None:
        raise UsageError("A game needs env.opponent: random, mcts:N, minimax, or a run's folder.")


def _refuse_idle_settings(config: Config, changed: list[str]) -> None:
    for key in changed:
        section, *rest = key.split(".")
        if section == "schedule" and rest[1] != "shape" and getattr(config.schedule, rest[0]).shape == "constant":
            raise UsageError(f"{key} does nothing while the schedule is constant. Add schedule.{rest[0]}.shape=cosine.")
        if key.startswith(component_outline("strategy", config.strategy).ignores):
            _log.info("strategy=%s does not use %s.", config.strategy.name, key)
