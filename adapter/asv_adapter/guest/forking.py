"""Forking a worker so that the copy is as good as a fresh import."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
from collections.abc import Callable

from . import processes


def is_safe() -> bool:
    """A fork copies one thread only, so work handed to any other would hang."""
    if not processes.LINUX or processes.children():
        return False
    if _thread_count() > 1:
        run_in_child(lambda: None)  # OpenBLAS stops its pool at a fork, and restarts it on demand.
    return _thread_count() == 1


def _thread_count() -> int:
    return len(os.listdir("/proc/self/task"))


def run_in_child(work: Callable[[], None]) -> int:
    """Return the child's exit code, which is negative for a signal."""
    flush_output()
    offsets = _file_offsets()
    random = sys.modules.get("random")
    random_state = random.getstate() if random and hasattr(random, "getstate") else None
    child = os.fork()
    if child == 0:
        code = 1
        try:
            if random and random_state:
                random.setstate(random_state)  # Python reseeds at a fork, which undoes a seed set at import.
            atexit._clear()  # Clean-ups registered at import are the worker's to run.
            work()
            code = 0
        finally:
            flush_output()
            os._exit(code)
    status = os.waitpid(child, 0)[1]
    for descriptor, offset in offsets.items():
        os.lseek(descriptor, offset, os.SEEK_SET)
    return os.waitstatus_to_exitcode(status)


def _file_offsets() -> dict[int, int]:
    """A child shares these with us, so what it reads would be missing for the next child."""
    import fcntl

    offsets = {}
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):
            if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
                offsets[descriptor] = os.lseek(descriptor, 0, os.SEEK_CUR)
    return offsets


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):  # A suite may have closed or replaced it.
            stream.flush()
