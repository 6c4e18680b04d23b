"""Runs a program, and ends its whole tree when it exits or when the host goes away.

It is a process of its own because a thread would make the worker unsafe to fork, and could not
act while a benchmark holds the interpreter lock. It sleeps in the kernel until then.

Arguments: the lifeline's descriptor, the allowed CPUs (may be empty), and the program.
"""

from __future__ import annotations

import os
import select
import signal
import sys

from . import processes

CANNOT_START = 127


def main() -> None:
    lifeline, cpus, argv = int(sys.argv[2]), sys.argv[3], sys.argv[4:]
    os.set_inheritable(lifeline, False)
    processes.adopt_orphans()
    if cpus:
        os.sched_setaffinity(0, map(int, cpus.split(",")))

    signalled, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    try:
        # Python ignores these two signals, and a program would inherit that.
        defaults = (signal.SIGPIPE, signal.SIGXFSZ)
        child = os.posix_spawnp(argv[0], argv, os.environ, setpgroup=0, setsigdef=defaults)
    except OSError as error:
        print(f"Cannot start {argv[0]}: {error.strerror}", file=sys.stderr, flush=True)
        os._exit(CANNOT_START)

    code = _wait(child, lifeline, signalled)
    try:  # noqa: SIM105 - importing contextlib would slow every start.
        os.killpg(child, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):
        pass
    processes.end_descendants()
    os._exit(code if code >= 0 else 128 - code)


def _wait(child: int, lifeline: int, signalled: int) -> int:
    while True:
        ready = select.select([lifeline, signalled], [], [])[0]
        if lifeline in ready or set(os.read(signalled, 4096)) != {signal.SIGCHLD}:
            return -signal.SIGKILL
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                return os.waitstatus_to_exitcode(ended[1])
