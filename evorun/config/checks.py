"""Turning plain data into a `Config`, or into one line that says what is wrong with it."""

import copy
import functools
import operator
import pkgutil
import re
import reprlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePath
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError, create_model

from evorun.config.addresses import endpoint
from evorun.config.files import GROUPS
from evorun.config.hints import unknown_key
from evorun.config.imports import locate_modules
from evorun.config.models import with_model_identified
from evorun.config.outlines import SUPPLIED_BY_THE_RUN, Outline, outline_from_source, outline_of
from evorun.config.schema import BUILT_IN_LOGGERS, BUILT_IN_OPPONENT, Cluster, Component, Config, Section
from evorun.support.errors import UsageError, suggestion
from evorun.support.nested import is_plain, leaves

Model = TypeVar("Model", bound=BaseModel)
Chosen = TypeVar("Chosen", bound=Component)
IsHelper = Callable[[str], bool]  # whether an unknown key is there to be interpolated, and so is no typo


def check_whole(data: dict[str, Any], is_helper: IsHelper | None) -> Config:
    """With its classes' options too, which imports them, and with the user's files found."""
    config = check_config(data, is_helper)
    # The folder of the user's own modules is noted, so that they load from anywhere later.
    folder = locate_own_code(config)
    strategy, policy, optimizer = (
        part and check_options(name, part, config, is_helper)
        for name, part in (("strategy", config.strategy), ("policy", config.policy), ("optimizer", config.optimizer))
    )
    outline = component_outline("strategy", config.strategy)
    uses_optimizer = outline.uses_optimizer or "optimizer" in outline.signature.parameters
    if uses_optimizer and optimizer is None:
        raise UsageError(f"strategy={config.strategy.name} needs an optimizer. Add one, such as optimizer=ranger.")
    env = with_model_identified(config.env)
    if env.opponent and not BUILT_IN_OPPONENT.fullmatch(env.opponent):
        env = env.model_copy(update={"opponent": _absolute(env.opponent)})
    parts = {"env": env, "policy": policy, "strategy": strategy, "optimizer": optimizer if uses_optimizer else None}
    import_from = folder or (str(Path.cwd()) if config.cluster.files else None)
    return config.model_copy(
        update={**parts, "import_from": import_from, "init_from": config.init_from and _absolute(config.init_from)}
    )


def locate_own_code(config: Config) -> str | None:
    for name in config.own_loggers():
        if "." not in name.replace(":", "."):
            raise UsageError(
                f"There is no logger {name}. {suggestion(name, BUILT_IN_LOGGERS)} Your own is module.Class."
            )
    names = [*config.named_code(), *config.own_loggers()]
    if local := next((name for name in names if re.match(r"__main__[.:]", name)), None):
        raise UsageError(
            f"Workers and later commands cannot import {local}. Move it into a module, such as my_code.py."
        )
    return locate_modules(names, config.import_from)


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().absolute())


def check_config(data: dict[str, Any], is_helper: IsHelper | None = None) -> Config:
    """As far as that imports nothing."""
    if isinstance(data.get("env"), dict) and data["env"].get("id") is None:
        example = "othello" if data["env"].get("opponent") else "LunarLander-v3 or env.id=my_module:MyEnv-v0"
        raise UsageError(f"env={data['env'].get('name')} needs env.id, such as env.id={example}.")
    for group in ("strategy", "policy", "optimizer"):
        if isinstance(data.get(group), dict) and data[group].get("_target_") is None:
            raise UsageError(
                f"{group}={data[group].get('name')} needs your class, as in {group}._target_=my_module.MyClass."
            )
    config = _validated(Config, data, "", is_helper)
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


def component_outline(section: str, component: Component) -> Outline:
    return outline_from_source(component.target) or outline_of(component_class(section, component))


def check_options(section: str, component: Chosen, config: Config, is_helper: IsHelper | None = None) -> Chosen:
    """The component with every option of its class filled in and converted. This imports a user's class."""
    fields: dict[str, Any] = {
        name: (Any if p.annotation is p.empty else p.annotation, ... if p.default is p.empty else p.default)
        for name, p in component_outline(section, component).signature.parameters.items()
        if name not in SUPPLIED_BY_THE_RUN and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    }
    model = create_model(section, __base__=Section, **fields)
    options = _validated(model, component.options, f"{section}.", is_helper, _keys(Config, config.plain(), ""))
    # A default that YAML cannot hold, such as a class, is left to the constructor.
    plain = {name: _as_lists(value) for name, value in options if is_plain(value)}
    kept = component.model_dump(exclude=component.options.keys() - fields.keys())
    return type(component).model_validate({**kept, **plain})


def _as_lists(value: Any) -> Any:
    return [_as_lists(item) for item in value] if isinstance(value, list | tuple) else value


def _validated(
    model: type[Model], data: dict[str, Any], prefix: str, is_helper: IsHelper | None, other_keys: Iterable[str] = ()
) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as failure:
        errors = failure.errors()
    if extras := {error["loc"]: error["input"] for error in errors if error["type"] == "extra_forbidden"}:
        data = copy.deepcopy(data)
        for (*section, name), value in extras.items():
            for key, _ in leaves({prefix + ".".join(map(str, [*section, name])): value}):
                if not (is_helper and is_helper(key)):
                    raise unknown_key(key, [*_keys(model, data, prefix), *other_keys])
            del functools.reduce(operator.getitem, section, data)[name]  # type: ignore[arg-type]
        return _validated(model, data, prefix, None)
    error = errors[0]
    key, value = prefix + ".".join(map(str, error["loc"])), error["input"]
    shown = reprlib.repr(value) if not isinstance(value, int) or abs(value) < 1e100 else "so large"
    match error["type"]:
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
