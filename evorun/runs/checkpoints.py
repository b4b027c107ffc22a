"""Checkpoint files: written atomically, verified when read, and versioned."""

import io
import logging
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from evorun.config.migrations import FORMAT_VERSION, migrated
from evorun.support.errors import UsageError
from evorun.support.files import write_atomically
from evorun.support.nested import first_not_plain, map_leaves

BEST = "best.pt"
Checkpoint = dict[str, Any]
_log = logging.getLogger(__name__)


class Damaged(UsageError):
    """A checkpoint file that cannot be trusted."""


def require_loadable(state: dict[str, Any]) -> None:
    """torch saves anything, but safely loads only these; a run must not find that out when it resumes."""
    if found := first_not_plain(state, also=(torch.Tensor,)):
        raise UsageError(f"{found[0]} is a {found[1].__name__}, but state_dict may hold only tensors and plain data.")


def write(path: Path, checkpoint: Checkpoint) -> None:
    require_loadable(checkpoint)
    buffer = io.BytesIO()
    on_host = map_leaves(checkpoint, torch.Tensor, torch.Tensor.cpu)  # so that it loads without a GPU
    torch.save({"format_version": FORMAT_VERSION, **on_host}, buffer)
    write_atomically(path, buffer.getbuffer())


def read(path: Path) -> Checkpoint:
    """Loads tensors and plain data only, so a checkpoint cannot run code."""
    content = io.BytesIO(path.read_bytes())  # once, because a live run may replace the file
    try:
        # torch.load ignores the archive's checksums, and would return flipped bits as weights.
        with zipfile.ZipFile(content) as archive:
            if archive.testzip() or any(member.external_attr for member in archive.infolist()):
                raise ValueError("a checksum does not match")
        content.seek(0)
        checkpoint: Checkpoint = torch.load(content, map_location="cpu", weights_only=True)
        version = int(checkpoint["format_version"])
    except Exception as error:
        raise Damaged(f"{path} is damaged, or is not an evorun checkpoint.") from error
    if version > FORMAT_VERSION:
        raise UsageError(f"{path} has format {version}, from a later evorun. Upgrade evorun to open it.")
    return {**checkpoint, "config": migrated(checkpoint["config"])}


def numbered(folder: Path) -> list[Path]:
    """Newest first."""
    files = [file for file in folder.glob("generation-*.pt") if _generation(file).isdecimal()]
    return sorted(files, key=lambda file: int(_generation(file)), reverse=True)


def _generation(file: Path) -> str:
    return file.stem.removeprefix("generation-")


def best_within(checkpoint: Checkpoint) -> Checkpoint:
    """Each checkpoint carries the best state up to it, so `best` follows a run that goes back to one."""
    return {**checkpoint, **checkpoint["best"], "best": checkpoint["best"]}


def save(folder: Path, checkpoint: Checkpoint, keep: int) -> None:
    generation = checkpoint["progress"]["generation"]
    write(folder / f"generation-{generation:06d}.pt", checkpoint)
    if checkpoint["best"]:
        write(folder / BEST, best_within(checkpoint))
    else:
        (folder / BEST).unlink(missing_ok=True)
    files = numbered(folder)
    ahead = [file for file in files if int(_generation(file)) > generation]  # damaged, or they would be in use
    for file in [*ahead, *files[len(ahead) + keep :], *folder.glob(".*.partial")]:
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
    return next(_intact([*numbered(folder), folder / BEST]), None)


def best(folder: Path) -> Checkpoint | None:
    carriers = (checkpoint for checkpoint in _intact([folder / BEST, *numbered(folder)]) if checkpoint["best"])
    return next(map(best_within, carriers), None)
