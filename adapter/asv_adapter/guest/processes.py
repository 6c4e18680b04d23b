"""Finding and ending a process's descendants. Complete on Linux; elsewhere it finds none."""

from __future__ import annotations

import os
import signal
import sys
import time

LINUX = sys.platform == "linux"
PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
WATCH_S = 0.1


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


class _Status:
    """From /proc/PID/stat."""

    def __init__(self, fields: list[str]) -> None:
        self.parent = int(fields[1])
        # A process shows as a zombie once its first thread has ended, and keeps its children until the last.
        self.is_alive = fields[0] != "Z" or int(fields[17]) > 1
        self.ticks = sum(map(int, fields[11:15]))
        """Its own user and system time, and that of the children it has waited for."""


def _fields(folder: str) -> list[str]:
    return _read(f"{folder}/stat").rpartition(")")[2].split()


def _statuses() -> dict[int, _Status]:
    pids = filter(str.isdigit, os.listdir("/proc"))
    return {int(pid): _Status(fields) for pid in pids if (fields := _fields(f"/proc/{pid}"))}


def children() -> list[int]:
    """The children that are still running."""
    if not LINUX:
        return []
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return []  # The usual case, and it spares a walk through /proc.
    return [pid for pid, status in _statuses().items() if status.parent == os.getpid() and status.is_alive]


def _activity(roots: list[int]) -> dict[int, tuple[bool, int]]:
    """Of these processes and all below them: whether a thread is running, and the clock ticks used."""
    statuses = _statuses()
    found, pending = {}, [pid for pid in roots if pid in statuses]
    while pending:
        pid = pending.pop()
        found[pid] = _has_running_thread(pid), statuses[pid].ticks
        pending += [
            other for other, status in statuses.items() if status.parent == pid and other not in found
        ]
    return found


def _has_running_thread(pid: int) -> bool:
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return False
    return any(_fields(f"/proc/{pid}/task/{thread}")[:1] in (["R"], ["D"]) for thread in threads)


def working(roots: list[int]) -> list[int]:
    """Those of these processes and their descendants that do more than sleep, over a short while."""
    before = _activity(roots)
    time.sleep(WATCH_S)
    busy = []
    for pid, (is_running, ticks) in _activity(roots).items():
        was_running, earlier_ticks = before.get(pid, (True, 0))
        # One that polls now and then is seen running, or charged a tick, but seldom more.
        if (is_running and was_running) or ticks > earlier_ticks + 1:
            busy.append(pid)
    return busy


def command_line(pid: int) -> str:
    return _read(f"/proc/{pid}/cmdline").replace("\0", " ").strip()


def end_descendants() -> None:
    # Killing a child hands its own children to us, so this takes one pass per generation.
    while found := children():
        for pid in found:
            os.kill(pid, signal.SIGKILL)
        time.sleep(0.001)
