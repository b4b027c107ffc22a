"""Playing a trained policy under other conditions than it was trained in."""

import json
from typing import Any

from evorun.config.checks import check_config, locate_own_code
from evorun.config.files import Setting, flat
from evorun.config.interpolation import Tree, escaped
from evorun.config.models import with_model_identified
from evorun.config.schema import Config
from evorun.support.errors import UsageError, suggestion
from evorun.support.nested import leaves

_DERIVED = ("env.name", "env.xml_checksum", "env.model_checksum")


def under_conditions(config: Config, overrides: list[Setting]) -> Config:
    given, saved = flat(overrides), config.plain()
    for key in given:
        _refuse_other_than_the_task(key, config.env.is_game)
    env, values = saved["env"], []
    for key, value in given.items():
        section, _, name = key.removeprefix("env.").partition(".")
        if section in ("vary", "kwargs", "wrappers") and not name and not value:  # merging would keep the old ones
            env[section] = type(env[section])()
        elif section == "vary" and value is None:
            if env["vary"].pop(name, None) is None:
                hint = suggestion(name, config.env.vary) if config.env.vary else "Leave it out."
                raise UsageError(f"Training did not vary {name}. {hint}")
        else:
            values.append(Setting(key, value))
            if section == "kwargs":
                env["vary"].pop(name, None)  # which would win over it
    limit = {"_target_": "gymnasium.wrappers.TimeLimit", "max_episode_steps": env["max_steps"]}
    if "env.max_steps" in given and env["wrappers"][:1] == [limit]:  # as a migration has added it
        del env["wrappers"][0]
    if has_other_model := "env.kwargs.xml_file" in given or "xml_file" not in env["kwargs"]:
        env.update(xml_checksum=None, model_checksum=None)
    changed = check_config(Tree(escaped(saved), values).job())
    locate_own_code(changed.model_copy(update={"loggers": []}))
    return changed.model_copy(update={"env": with_model_identified(changed.env)}) if has_other_model else changed


def _refuse_other_than_the_task(key: str, is_game: bool) -> None:
    if is_game and key != "env.opponent":
        raise UsageError(f"Of a game's settings, eval can change only env.opponent, and not {key}.")
    if not is_game and key == "env.opponent":
        raise UsageError("This is not a two-player game, so it has no opponent.")
    if not key.startswith("env.") or key in _DERIVED:
        instead = {"env": "env.id=ID", "seed": "--seed", "device": "--device", "backend": "--backend"}.get(key)
        hint = "--episodes" if key.startswith("eval.") else instead
        raise UsageError(
            f"eval changes the task and never the run, so {key} cannot be set. "
            + (f"Use {hint}." if hint else "Give settings of env, such as +env.kwargs.g=12.")
        )


def differences(trained: Config, played: Config) -> dict[str, tuple[Any, Any]]:
    """Each setting's value in training, and now. None stands for one that is not set."""
    old, new = (dict(leaves({"env": config.env.model_dump()})) for config in (trained, played))
    values = {key: (old.get(key), new.get(key)) for key in old | new if key not in _DERIVED}
    found = {key: pair for key, pair in values.items() if json.dumps(pair[0]) != json.dumps(pair[1]) and {} not in pair}
    if old["env.model_checksum"] != new["env.model_checksum"] and "env.kwargs.xml_file" not in found:
        found["env.model_checksum"] = old["env.model_checksum"], new["env.model_checksum"]
    return found
