"""Loads one suite, and executes its methods on request.

Requests and replies are lines of JSON on the original stdin and stdout; the first request
describes the suite. An execution appends its entries and its outcome to a file, so that the host
sleeps through it and a benchmark's own subprocesses can report too.
"""

from __future__ import annotations

import atexit
import faulthandler
import json
import os
import sys
import threading
import time
from typing import Any, NoReturn, Protocol

from . import commit_guard, forking, imports, processes, reads
from .outcomes import outcome_of

Message = dict[str, Any]

STRAY_GRACE_S = 1.0


class LoadedSuite(Protocol):
    def describe(self) -> Message: ...
    def execute(self, request: Message) -> None: ...


class Worker:
    def __init__(self) -> None:
        self._requests = os.fdopen(os.dup(0))
        self._replies = os.fdopen(os.dup(1), "w")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.spec: Message = json.loads(self._requests.readline())
        self._records: int | None = None
        self.watch = reads.Watch(self.spec["checkout"])
        self._commit = commit_guard.guard_commit(self.spec["guard"])

    def report(self, entry: Message) -> None:
        if self._records is not None:
            self._record({"entry": entry})

    def _record(self, record: Message) -> None:
        assert self._records is not None
        os.write(self._records, json.dumps(record).encode() + b"\n")

    def reply(self, message: Message) -> None:
        forking.flush_output()
        print(json.dumps(message), file=self._replies, flush=True)

    def serve(self, suite: LoadedSuite) -> NoReturn:
        processes.adopt_orphans()  # A fork does not inherit this, but then finds ctypes imported.
        forks = not self.spec["isolate"] and forking.is_safe()
        self.reply({"forks": forks, "reads": self.watch.take()})
        for request in map(json.loads, self._requests):
            if "describe" in request:
                self.reply(suite.describe())
            elif forks:
                self.reply({"exit": forking.run_in_child(lambda: self._execute(suite, request))})  # noqa: B023
            else:
                self._execute(suite, request)
                self.reply({"exit": 0})
        atexit._run_exitfuncs()
        os._exit(0)  # TensorFlow's teardown takes longer than many benchmarks do.

    def _execute(self, suite: LoadedSuite, request: Message) -> None:
        pid = os.getpid()
        self._records = os.open(self.spec["records"], os.O_WRONLY | os.O_APPEND)
        processes.adopt_orphans()
        earlier_children = set(processes.children())
        started = time.perf_counter()
        outcome = outcome_of(lambda: suite.execute(request))
        if os.getpid() != pid:
            os._exit(0)  # The benchmark forked, and its child came back here.
        threading._shutdown()  # type: ignore[attr-defined]
        elapsed = time.perf_counter() - started
        if self._commit and outcome["status"] != "failed":
            outcome = self._commit.failure() or outcome
        outcome["elapsed"] = elapsed
        strays = _stray_children(earlier_children)
        if strays and outcome["status"] == "ok":
            outcome.update(
                status="failed",
                reason="It left a process running, which would disturb later measurements.",
                message=f"{strays[0][:200]}\nWait for the process, or end it, before returning.",
            )
        self._record(
            {"outcome": outcome, "reads": self.watch.take(), "left_children": bool(processes.children())}
        )


def _stray_children(earlier: set[int]) -> list[str]:
    """End what a normal exit would end, and name what goes on working. The host ends those that sleep."""
    atexit._run_exitfuncs()
    if "multiprocessing.util" in sys.modules:
        sys.modules["multiprocessing.util"]._exit_function()
    deadline = time.monotonic() + STRAY_GRACE_S
    while True:
        left = [pid for pid in processes.children() if pid not in earlier]
        strays = processes.working(left) if left else []
        if not strays or time.monotonic() > deadline:
            return [processes.command_line(pid) for pid in strays]


def main() -> None:
    from .suite import load

    worker = Worker()
    faulthandler.enable()
    imports.offer_asv_adapter(os.path.dirname(worker.spec["records"]))
    worker.watch.wrap_open()
    worker.reply({"failure": outcome_of(lambda: load(worker)), "reads": worker.watch.take()})
    os._exit(1)
