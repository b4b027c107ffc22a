"""Output that nobody reads any more, as after `| head` or a lost terminal, must not stop a run."""

import errno
import io
import sys
from typing import Any


class _Forgiving(io.FileIO):
    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except OSError as error:
            if self.fileno() == 1 and error.errno not in (errno.EPIPE, errno.EIO):  # results on a full disk
                raise
            return len(content)


def survive_closed_output() -> None:
    for name in ("stdout", "stderr"):
        if stream := getattr(sys, name):
            stream.flush()
            buffer = io.BufferedWriter(_Forgiving(stream.fileno(), "w", closefd=False))
            setattr(sys, name, io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=True))
