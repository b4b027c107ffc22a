"""Naming groups by what their users chose, and finding a group by such a name."""

from evorun.reports.groups import Group, by_environment, by_task, sorted_out
from evorun.support.errors import UsageError

_CHOICES = ("env.name", "strategy.name", "policy.name", "optimizer.name")  # each may bring those after it
Values = dict[Group, dict[str, str]]


def label(groups: list[Group]) -> None:
    """A setting that nobody chose is shown only where two groups would else look the same."""
    chosen = {group: group.chosen() for group in groups}
    values = {group: chosen[group] | group.settings for group in groups}
    keys = list(dict.fromkeys([*_CHOICES, *(key for group in groups for key in (*group.settings, *chosen[group]))]))
    readable = [known for known in values.values() if "unreadable" not in known]
    varying = _varying(keys, readable)
    tasks = by_task(groups)
    for siblings in tasks:
        if path := siblings[0].settings.get("unreadable"):
            siblings[0].label, siblings[0].short_label, siblings[0].title = path, path, "unreadable"
            continue
        of_task = _task_differences(siblings, keys)
        # What a task's groups share, such as a budget, belongs to the task and not to their labels.
        here = varying if len(siblings) == 1 else _varying(keys, [values[group] for group in siblings])
        shown = {group: (here | varying & {*_CHOICES}) & chosen[group].keys() for group in siblings}
        wanted = set().union(*shown.values())
        order = sorted(keys, key=lambda key: (key not in _CHOICES, key not in of_task, key not in wanted))
        _tell_apart(siblings, order, values, shown)
        for group in siblings:
            settings, own = values[group], [key for key in keys if key in shown[group] and key not in of_task]
            name = "env.id" if settings["env.name"] in ("gym", "game") else "env.name"
            task = [name] * (len(tasks) > 1 or len(siblings) == 1)
            group.label = _words(settings, [*task, *([*of_task, *own] or ["strategy.name"])])
            group.short_label = _words(settings, own or ["strategy.name"])
            opponent = f" against {settings['env.opponent']}" if "env.opponent" in settings else ""
            changes = _words(settings, [key for key in of_task if key != "env.opponent"])
            group.title = f"{settings['env.id']}{opponent} {changes}".rstrip()


def _varying(keys: list[str], among: list[dict[str, str]]) -> set[str]:
    return {key for key in keys if not key.startswith("env.") and len({known.get(key) for known in among}) > 1}


def _task_differences(siblings: list[Group], keys: list[str]) -> list[str]:
    """A model's checksums are left out where the other settings say as much."""

    def kinds(among: list[str]) -> int:
        return len({tuple(map(group.settings.get, among)) for group in siblings})

    differing = [key for key in keys if key.startswith("env.") and key != "env.name" and kinds([key]) > 1]
    plain = [key for key in differing if not key.endswith("_checksum")]
    return plain if kinds(plain) == kinds(differing) else differing


def _tell_apart(groups: list[Group], keys: list[str], values: Values, shown: dict[Group, set[str]]) -> None:
    """By the first key that differs, and so on within each of its values."""
    for place, key in enumerate(keys if len(groups) > 1 else ()):
        is_helper = not any(key in group.settings for group in groups)
        if is_helper and not all(key in values[group] for group in groups):
            continue
        if len(parts := sorted_out(groups, lambda group, key=key: values[group].get(key))) > 1:  # type: ignore[misc]
            for group in groups:
                shown[group].add(key)
            for part in parts:
                _tell_apart(part, keys[place + 1 :], values, shown)
            return


def _words(settings: dict[str, str], keys: list[str]) -> str:
    present = (key for key in dict.fromkeys(keys) if key in settings or key not in _CHOICES)
    return " ".join(
        f"{key.removesuffix('.name') if key in _CHOICES else key}={settings.get(key, 'null')}" for key in present
    )


def matching(groups: list[Group], pattern: str) -> list[Group]:
    """Those with that label; or else those that have each of its words as a setting, or in their label as a value."""

    def has_word(group: Group, word: str) -> bool:
        key, _, value = word.rpartition("=") if "=" not in word else word.partition("=")
        in_labels = (part.partition("=")[::2] for text in (group.label, *group.former_labels) for part in text.split())
        known = [*in_labels, *((group.chosen() | group.settings).items() if key else ())]
        return any(_is_key(key, name) and _is_value(value, text) for name, text in known)

    exact = [group for group in groups if pattern in (group.label, group.short_label, *group.former_labels)]
    return exact or [group for group in groups if pattern.strip() and all(has_word(group, w) for w in pattern.split())]


def _is_key(typed: str, key: str) -> bool:
    """Its last part is enough, as in sigma=0.1."""
    return not typed or f".{key.removesuffix('.name')}".endswith(f".{typed.lstrip('+').removesuffix('.name')}")


def _is_value(typed: str, text: str) -> bool:
    try:
        return float(typed) == float(text)
    except ValueError:
        return typed == text != ""


def no_such_group(option: str, pattern: str, groups: list[Group]) -> UsageError:
    labels = list(dict.fromkeys(group.short_label for group in groups))
    return UsageError(
        f"{option} {pattern} names no group. The labels are: {'; '.join(labels[:20])}{'; …' * (len(labels) > 20)}"
    )


def rename(groups: list[Group], renamings: list[str]) -> None:
    """Each is LABEL=TEXT. Both parts may hold an equals sign, so the longest LABEL that names a group counts."""
    texts, environments = dict[Group, str](), by_environment(groups)
    for renaming in renamings:
        for at in reversed([at for at, sign in enumerate(renaming[:-1]) if sign == "="]):
            if found := [group for members in environments for group in matching(members, renaming[:at])]:
                texts |= dict.fromkeys(found, renaming[at + 1 :])
                break
        else:
            raise no_such_group("--label takes LABEL=TEXT, and", renaming, groups)
    for members in environments:
        for alike in sorted_out(members, lambda group: texts.get(group, group.short_label)):
            if len(alike) > 1:
                raise UsageError(
                    f"--label gives one name to {alike[0].short_label} and {alike[1].short_label}. "
                    "Add what tells them apart."
                )
    for group, text in texts.items():
        group.former_labels, group.label, group.short_label = (group.label, group.short_label), text, text
