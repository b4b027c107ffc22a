"""Layers, lowest first: our files, the settings tuned for the task, the user's files, the overrides."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hydra._internal.config_loader_impl import get_overrides_dirname
from hydra.core.override_parser.types import Override

from evorun.config import presets
from evorun.config.checks import check_whole, component_class
from evorun.config.files import GROUPS, TYPED, Setting, choices, is_standing_group
from evorun.config.interpolation import Tree, escaped, is_referred_to
from evorun.config.overrides import is_for_hydra, refuse_unsupported, single_run_overrides
from evorun.config.schema import Config
from evorun.config.sources import Selection, Sources
from evorun.support.errors import UsageError
from evorun.support.nested import leaves

_OUR_INTERPOLATIONS = ("optimizer.lr", "tuning.sgd_gain")  # on which no adjustment depends
_log = logging.getLogger(__name__)


class Draft(NamedTuple):
    """A configuration that is put together, and not yet checked."""

    tree: Tree
    preset: list[Setting]
    yours: list[Setting]
    selection: Selection

    def checked(self) -> Config:
        given, preset, data = _values(self.yours), _values(self.preset), self.tree.job()
        _refuse_other_kind(given, preset)
        config = check_whole(data, self._is_helper)
        changed = [key for key, value in leaves(config.plain()) if key in given and preset.get(key) != value]
        _refuse_idle_settings(config, changed)
        return config

    def _is_helper(self, key: str) -> bool:
        """One in a file stays a helper when what reads it is overridden. One that is typed must have an effect."""
        layers = [_values(layer.settings) for layer in self.selection.layers]
        in_effect = _values(self.preset + self.yours)
        is_typed = key in _values([setting for setting in self.yours if setting.origin == TYPED])
        is_ours = key.startswith("tuning.") and key not in _values(self.yours)
        return is_ours or any(is_referred_to(key, values) for values in [in_effect, *layers * (not is_typed)])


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
    picks, typed = {}, []
    for override in overrides:
        key, value = override.key_or_group, override.value()
        if is_standing_group(group := key.removesuffix(".name")):
            picks[group] = f"{group}={override.get_value_element_as_str() if type(value) is str else repr(str(value))}"
        elif sources.is_group(key):
            picks[override.get_key_element()] = str(override.input_line)
        else:
            typed.append(Setting(key, value))
    replaced, base = picks.keys() - set(keeping), _hydra_section(overrides, number)

    selection = sources.select([*picks.values()], is_partial)
    preset, yours = _layered(selection, selection.chosen, replaced, sources)
    values = _current(base, preset + yours + typed)
    saved = {layer.file.origin for layer in selection.layers if layer.file.is_saved}
    given = {key: values[key] for key in _values([setting for setting in yours if setting.origin not in saved] + typed)}
    if implied := presets.implied_choices(selection.chosen, _values(preset), given):
        env, selection = selection.chosen["env"], sources.select([*picks.values(), *implied], is_partial)
        preset, yours = _layered(selection, {**selection.chosen, "env": env}, replaced, sources)
        values = _current(base, preset + yours + typed)
    yours, base["hydra"]["runtime"]["choices"] = yours + typed, dict(selection.chosen)
    for key in [*_values(yours), *picks, *(group for layer in selection.layers for group in layer.file.choices)]:
        refuse_unsupported(key)
    preset += presets.adjustments(_values(preset), {key: values[key] for key in _values(yours)}, values)
    tree = Tree(base, [setting for setting in preset + yours if not setting.key.startswith(presets.TUNED)])
    return Draft(tree, preset, yours, selection)


def _layered(
    selection: Selection, chosen: dict[str, Any], replaced: set[str], sources: Sources
) -> tuple[list[Setting], list[Setting]]:
    """Our settings, and those of the user's files. Each comes with what its `tuned` sections add."""
    ours = [setting for layer in selection.layers if layer.is_ours for setting in layer.settings]
    ours += [Setting(f"{group}.name", selection.chosen[group], "the group's choice") for group in GROUPS[:-1]]
    yours = []
    for layer in (layer for layer in selection.layers if not layer.is_ours):
        dropped = {group for group, name in layer.file.choices.items() if layer.file.is_saved and chosen[group] != name}
        dropped |= set() if layer.name else {*GROUPS} & (layer.chosen_later | replaced)
        yours += [setting for setting in layer.settings if setting.key.partition(".")[0] not in dropped]
    strategies = [layer.name.removeprefix("strategy/") for layer in selection.layers if layer.name[:9] == "strategy/"]
    known, present = choices("strategy", sources.folders), _values(ours)
    tuned = [  # ours give way where another policy or strategy has no such option
        setting
        for setting in presets.tuned(ours, strategies, known)
        if setting.key in present or not setting.key.startswith(("policy.", "strategy."))
    ]
    return ours + tuned, presets.tuned(yours, strategies, known) + yours


def _hydra_section(overrides: list[Override], number: int) -> dict[str, Any]:
    """What interpolations can read of Hydra's own."""
    dirname = get_overrides_dirname([o for o in overrides if not is_for_hydra(o.key_or_group)], [], ",", "=")
    job = {"num": number, "id": str(number), "name": "evorun", "override_dirname": dirname}
    section = {"job": job, "runtime": {"cwd": str(Path.cwd())}, "sweep": {"subdir": str(number)}}
    return {"hydra": escaped(section)}


def _values(settings: list[Setting]) -> dict[str, Any]:
    return {key: value for setting in settings for key, value in leaves({setting.key: setting.value})}


def _current(base: dict[str, Any], settings: list[Setting]) -> dict[str, Any]:
    """The values before the presets' adjustments, which depend on them. They may come from `${oc.env:NAME}`."""
    values = _values(settings)
    is_final = not any("${" in str(value) for key, value in values.items() if key not in _OUR_INTERPOLATIONS)
    return values if is_final else values | dict(leaves(Tree(base, settings).so_far()))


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
        if key.startswith(getattr(component_class("strategy", config.strategy), "ignores", ())):
            _log.info("strategy=%s does not use %s.", config.strategy.name, key)
