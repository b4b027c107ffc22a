"""Writing a file so that a kill or a full disk leaves the old one whole."""

import os
from pathlib import Path

PARTIAL_FILES = ".*.[0-9]*.partial"  # which only a kill leaves behind


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
