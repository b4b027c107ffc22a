"""Turning plain data into a `Config`, or into one line that says what is wrong with it."""

import inspect
import pkgutil
import re
import reprlib
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError, create_model

from evorun.config.addresses import endpoint
from evorun.config.hints import unknown_key
from evorun.config.overrides import GROUPS
from evorun.config.schema import Cluster, Component, Config, Section
from evorun.support.errors import UsageError, suggestion
from evorun.support.nested import is_plain, leaves

Model = TypeVar("Model", bound=BaseModel)
Chosen = TypeVar("Chosen", bound=Component)
_SUPPLIED_BY_THE_RUN = {"model", "optimizer", "params", "seed", "run", "input_shape", "outputs"}


def check_config(data: dict[str, Any]) -> Config:
    if isinstance(data.get("env"), dict) and data["env"].get("id") is None:
        example = "othello" if data["env"].get("opponent") else "LunarLander-v3 or env.id=my_module:MyEnv-v0"
        raise UsageError(f"env={data['env'].get('name')} needs env.id, such as env.id={example}.")
    for group in ("strategy", "policy"):
        if isinstance(data.get(group), dict) and data[group].get("_target_") is None:
            raise UsageError(f"{group}=custom needs your class, as in {group}._target_=my_module.MyClass.")
    config = _validated(Config, data, "")
    _check_cluster(config.cluster)
    return config


def _check_cluster(cluster: Cluster) -> None:
    for file in cluster.files:
        if not (parts := PurePath(file).parts) or PurePath(file).is_absolute() or {"..", "~"} & set(parts):
            raise UsageError(
                f"cluster.files cannot hold {file!r}. List files and folders inside that of your modules, "
                "or else the current one, by their relative paths."
            )
    if cluster.name == "local":
        if cluster.address:
            raise UsageError("cluster.address does nothing with cluster=local. Add cluster=ray.")
    elif cluster.address is None:
        raise UsageError("cluster=ray needs cluster.address=HOST:PORT, or auto, of a cluster that is running already.")
    else:
        endpoint(cluster.address)


def component_class(section: str, component: Component) -> Any:
    try:
        found = pkgutil.resolve_name(component.target)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"Cannot import {section}._target_={component.target}: {error}") from error
    if not isinstance(found, type):
        raise UsageError(f"{section}._target_={component.target} is not a class.")
    return found


def check_options(section: str, component: Chosen, config: Config) -> Chosen:
    """The component with every option of its class filled in and converted. This imports the class."""
    fields: dict[str, Any] = {
        name: (Any if p.annotation is p.empty else p.annotation, ... if p.default is p.empty else p.default)
        for name, p in inspect.signature(component_class(section, component), eval_str=True).parameters.items()
        if name not in _SUPPLIED_BY_THE_RUN and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    }
    model = create_model(section, __base__=Section, **fields)
    options = _validated(model, component.options, f"{section}.", _keys(Config, config.plain(), ""))
    # A default that YAML cannot hold, such as a class, is left to the constructor.
    plain = {name: _as_lists(value) for name, value in options if is_plain(value)}
    return type(component).model_validate({**component.model_dump(), **plain})


def _as_lists(value: Any) -> Any:
    return [_as_lists(item) for item in value] if isinstance(value, list | tuple) else value


def uses_optimizer(strategy: Component) -> bool:
    kind = component_class("strategy", strategy)
    return "optimizer" in inspect.signature(kind).parameters or getattr(kind, "uses_optimizer", False)


def _validated(model: type[Model], data: dict[str, Any], prefix: str, other_keys: Iterable[str] = ()) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as failure:
        errors = failure.errors()
    error = next((error for error in errors if error["type"] == "extra_forbidden"), errors[0])
    key, value = prefix + ".".join(map(str, error["loc"])), error["input"]
    shown = reprlib.repr(value) if not isinstance(value, int) or abs(value) < 1e100 else "so large"
    match error["type"]:
        case "extra_forbidden":
            wrong = next(leaves({key: value}))[0]
            raise unknown_key(wrong, [*_keys(model, data, prefix), *other_keys])
        case "missing":
            raise UsageError(f"{key} is missing. Give it a value.")
        case "literal_error":
            choices = re.findall(r"\w+", error["ctx"]["expected"].replace(" or ", " "))
            raise UsageError(f"{key} cannot be {shown}. {suggestion(str(value), choices)}")
        case "model_type":
            raise UsageError(f"{key} is a section, so it cannot be {shown}. Set {key}.NAME=VALUE.")
    wanted = re.sub(r"^(Input|Value error,|Tuple|List) ", "", error["msg"]).replace("valid tuple", "list")
    raise UsageError(f"{key} cannot be {shown}: it {wanted}.")


def _keys(model: type[BaseModel], data: dict[str, Any], prefix: str) -> Iterator[str]:
    """Those that take a value, which the name of a mere section does not."""
    for name, field in model.model_fields.items():
        section: Any = field.annotation if isinstance(field.annotation, type) else object
        if name in GROUPS or not issubclass(section, Section):
            yield prefix + name
        if name in ("strategy", "optimizer", "policy") and isinstance(data.get(name), dict):
            yield from (key for key, _ in leaves(data[name], f"{name}."))
        elif issubclass(section, Section):
            yield from _keys(section, {}, f"{prefix}{name}.")
