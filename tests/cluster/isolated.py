"""Runs a command in a network namespace that has only loopback: this one if it is such, and else a new one."""

import fcntl
import os
import socket
import struct
import subprocess
import sys

import psutil

UNSHARE = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
_SET_FLAGS, _UP_LOOPBACK_RUNNING = 0x8914, 0x49  # from linux/sockios.h and linux/if.h


def interfaces_up():
    return {name for name, status in psutil.net_if_stats().items() if status.isup}


def is_isolated():
    return sys.platform == "linux" and interfaces_up() <= {"lo"}


if __name__ == "__main__":
    if not is_isolated():
        if sys.platform != "linux" or subprocess.run([*UNSHARE, "true"]).returncode:
            sys.exit("These tests need a network namespace, and none can be made. Try docker run --network none.")
        os.execvp("unshare", [*UNSHARE, sys.executable, *sys.argv])
    if not interfaces_up():
        with socket.socket() as handle:
            fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sh22x", b"lo", _UP_LOOPBACK_RUNNING))
    os.execvp(sys.argv[1], sys.argv[1:])
