"""Finding and ending a process's descendants. Complete on Linux; elsewhere it finds none."""

from __future__ import annotations

import os
import signal
import sys
import time

LINUX = sys.platform == "linux"
PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36


def _prctl(option: int, value: int) -> None:
    if LINUX:
        import ctypes

        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def adopt_orphans() -> None:
    """Become the parent of any descendant that loses its own, as a daemon does."""
    _prctl(PR_SET_CHILD_SUBREAPER, 1)


def die_with_parent() -> None:
    if LINUX:
        _prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def _read(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:  # The process has just ended.
        return ""


def children() -> list[int]:
    """The children that are still running."""
    if not LINUX:
        return []
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return []  # The usual case, and it spares a walk through /proc.
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        state_and_parent = _read(f"/proc/{pid}/stat").rpartition(")")[2].split()[:2]
        if state_and_parent[1:] == [str(os.getpid())] and state_and_parent[0] != "Z":
            found.append(int(pid))
    return found


def command_line(pid: int) -> str:
    return _read(f"/proc/{pid}/cmdline").replace("\0", " ").strip()


def end_descendants() -> None:
    # Killing a child hands its own children to us, so this takes one pass per generation.
    while found := children():
        for pid in found:
            os.kill(pid, signal.SIGKILL)
        time.sleep(0.001)
