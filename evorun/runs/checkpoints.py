"""Checkpoint files: written atomically, verified when read, and versioned."""

import contextlib
import io
import logging
import stat
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from evorun.config.migrations import FORMAT_VERSION, migrated, migrated_network
from evorun.learners.states import restored, storable
from evorun.runs.progress import Progress
from evorun.support.errors import RunError, UsageError
from evorun.support.files import write_atomically

BEST, WHOLE, SNAPSHOT = "best.pt", "generation", "policy"
_POLICY_ONLY = "policy_only"
_KEYS = ("config", "backend", "opponent", "progress", "learner", "best")
Checkpoint = dict[str, Any]
_log = logging.getLogger(__name__)


class Damaged(UsageError):
    """A checkpoint file that cannot be trusted."""


def write(path: Path, checkpoint: Checkpoint) -> None:
    buffer = io.BytesIO()
    torch.save({"format_version": FORMAT_VERSION, **storable(checkpoint)}, buffer)
    write_atomically(path, buffer.getbuffer())


def read(path: Path) -> Checkpoint:
    """In today's format. It loads tensors and plain data only, so reading runs no code."""
    # Once, because a live run may replace the file. A pipe or a device would never end.
    content = io.BytesIO(path.read_bytes() if stat.S_ISREG(path.stat().st_mode) else b"")
    try:
        _verify(content)
        checkpoint: Checkpoint = torch.load(content, map_location="cpu", weights_only=True)
        if (version := int(checkpoint["format_version"])) <= FORMAT_VERSION:
            kept = {key: checkpoint[key] for key in _KEYS} | {_POLICY_ONLY: checkpoint.get(_POLICY_ONLY, False)}
            return restored(_migrated(kept, version))
    except Exception as error:
        # The next save would delete a file that was taken for damaged.
        if isinstance(error, MemoryError | OSError) or "allocate memory" in str(error):
            raise RunError(f"Cannot load {path} now, though it may be whole: {error or 'out of memory'}.") from error
        raise Damaged(f"{path} is damaged, or is not an evorun checkpoint.") from error
    raise UsageError(f"{path} has format {version}, from a later evorun. Upgrade evorun to open it.")


def _verify(content: io.BytesIO) -> None:
    """torch.load ignores the archive's checksums, and would return flipped bits as weights."""
    with zipfile.ZipFile(content) as archive:
        # torch compresses nothing, and a compressed member could unpack to any size.
        if any(member.external_attr or member.compress_type for member in archive.infolist()) or archive.testzip():
            raise ValueError("a checksum does not match")
    content.seek(0)


def _migrated(checkpoint: Checkpoint, version: int) -> Checkpoint:
    config = checkpoint["config"] = migrated(checkpoint["config"])
    if best := checkpoint["best"]:  # format 1 held its whole state
        best["learner"] = {"policy": best["learner"]["policy"]}
    for spec in (policy["spec"] for policy in _policies_in(checkpoint)):
        spec["architecture"] = migrated_network(spec["architecture"])
        if version == 1:
            spec["masked"] = True if config["env"]["opponent"] else None
    if checkpoint["backend"] == "compiled" and config["env"]["wrappers"]:  # format 1 could drop one
        checkpoint["backend"] = "gymnasium"
    return checkpoint


def networks_in(checkpoint: Checkpoint) -> list[str]:
    """The classes that its policies are made from, whatever its configuration says."""
    return [policy["spec"]["architecture"]["target"] for policy in _policies_in(checkpoint)]


def _policies_in(checkpoint: Checkpoint) -> list[dict[str, Any]]:
    learners = [part["learner"] for part in (checkpoint, checkpoint["best"]) if part]
    return [*(learner["policy"] for learner in learners), *filter(None, [checkpoint["opponent"]])]


def numbered(folder: Path, kind: str = WHOLE) -> dict[int, Path]:
    """By generation, newest first."""
    files = {file.stem.removeprefix(f"{kind}-"): file for file in folder.glob(f"{kind}-*.pt")}
    return dict(sorted(((int(number), file) for number, file in files.items() if number.isdecimal()), reverse=True))


def _file(folder: Path, kind: str, checkpoint: Checkpoint) -> Path:
    return folder / f"{kind}-{checkpoint['progress']['generation']:06d}.pt"


def policy_only(checkpoint: Checkpoint) -> Checkpoint:
    """All that playing needs, which is too little to resume from."""
    return {**checkpoint, "learner": {"policy": checkpoint["learner"]["policy"]}, "best": None, _POLICY_ONLY: True}


def save_best(folder: Path, checkpoint: Checkpoint) -> None:
    write(folder / BEST, policy_only(checkpoint))


def save_snapshot(folder: Path, checkpoint: Checkpoint) -> None:
    write(_file(folder, SNAPSHOT, checkpoint), policy_only(checkpoint))


def best_within(checkpoint: Checkpoint) -> Checkpoint | None:
    """Each checkpoint carries the best policy up to it, so `best` follows a run that goes back to one."""
    if Progress(**checkpoint["progress"]).last_is_best:
        return policy_only(checkpoint)
    return policy_only(checkpoint | checkpoint["best"]) if checkpoint["best"] else None


def save(folder: Path, checkpoint: Checkpoint, keep: int) -> None:
    generation = checkpoint["progress"]["generation"]
    write(_file(folder, WHOLE, checkpoint), checkpoint)
    if best := best_within(checkpoint):
        write(folder / BEST, best)
    else:
        (folder / BEST).unlink(missing_ok=True)
    whole, snapshots = numbered(folder), numbered(folder, SNAPSHOT)
    old = [file for number, file in whole.items() if number <= generation][keep:]
    # Those ahead are damaged, or they would be in use; or they are snapshots of work that is being done again.
    ahead = [file for number, file in [*whole.items(), *snapshots.items()] if number > generation]
    for file in [*ahead, *old]:
        file.unlink()


def _intact(files: list[Path]) -> Iterator[Checkpoint]:
    damaged = []
    for file in files:
        try:
            yield read(file)
        except FileNotFoundError:
            continue
        except Damaged:
            _log.warning("%s is damaged; trying another checkpoint.", file)
            damaged.append(file)
    if damaged:
        raise Damaged(f"No usable checkpoint is left in {damaged[0].parent}. Its config.yaml can repeat the run.")


def latest(folder: Path) -> Checkpoint | None:
    """The newest intact checkpoint, or None if none was ever written."""
    return next(_intact([*numbered(folder).values(), folder / BEST]), None)


def resumable(folder: Path) -> Checkpoint | None:
    if (found := latest(folder)) and found[_POLICY_ONLY]:
        raise Damaged(
            f"Only the best policy is left in {folder}. Start a new run from it with init_from={folder.parent}, "
            "or repeat this one with its config.yaml."
        )
    return found


def best(folder: Path) -> Checkpoint | None:
    with contextlib.suppress(FileNotFoundError, Damaged):
        return read(folder / BEST)
    return next(filter(None, map(best_within, _intact([folder / BEST, *numbered(folder).values()]))), None)
