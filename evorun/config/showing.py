"""A configuration as text."""

import math
import re

import yaml
from omegaconf import OmegaConf

from evorun.config.files import Setting, flat
from evorun.config.interpolation import escaped
from evorun.config.schema import Config
from evorun.support.nested import leaves


def to_yaml(config: Config) -> str:
    return OmegaConf.to_yaml(escaped(config.plain()))


def with_origins(config: Config, settings: list[Setting]) -> str:
    """A line for each key, with the layer that set it and the interpolation that it came from."""
    origins, lines = {}, []
    for setting in settings:
        for key, value in flat([setting]).items():
            origin = setting.origin + (f", as {value}" if "${" in str(value) else "")
            origins[re.sub(r"(\.|\[)[0-9].*", "", key)] = " ".join(origin.split())  # an item counts for its list
    for key, value in leaves(escaped(config.plain())):
        text = yaml.safe_dump({key: value}, default_flow_style=True, width=math.inf, allow_unicode=True)
        unset = "the class's default" if key.startswith(("strategy.", "optimizer.", "policy.")) else "derived"
        lines.append(f"{text.strip()[1:-1]:47} # {origins.get(key, unset)}\n")
    return "".join(lines)
