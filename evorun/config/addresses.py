"""Addresses of clusters that are running already. Given any other, such as "local", Ray would start one."""

import os
import re

from evorun.support.errors import UsageError

_HOST_AND_PORT = re.compile(r"(?:\[([\da-fA-F:]+)\]|((?:[\w-]{1,63}\.)*[\w-]{1,63}\.?)):(\d{1,5})", re.ASCII)


def endpoint(address: str, source: str = "cluster.address") -> tuple[str, int] | None:
    """The host and the port, or None for "auto"."""
    if address == "auto":
        return None
    if (match := _HOST_AND_PORT.fullmatch(address)) and int(match[3]) < 2**16:
        return match[1] or match[2], int(match[3])
    raise UsageError(
        f"{source} cannot be {address!r}. Give auto, or the HOST:PORT that ray start printed, such as 10.0.0.1:6379."
    )


def resolved(address: str) -> str:
    """As Ray does, "auto" means $RAY_ADDRESS if that is set."""
    if address == "auto" and (variable := os.environ.get("RAY_ADDRESS")):
        endpoint(variable, "RAY_ADDRESS")
        return variable
    return address
