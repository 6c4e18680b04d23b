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
import traceback
from collections.abc import Callable
from typing import Any, NoReturn, Protocol

from . import forking, imports, processes, reads

Message = dict[str, Any]

STRAY_GRACE_S = 1.0
# These helpers live for as long as their parent, and sleep meanwhile.
HARMLESS_CHILDREN = ("multiprocessing.resource_tracker", "multiprocessing.forkserver")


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
        outcome["elapsed"] = time.perf_counter() - started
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
    """End what a normal exit would end, and name what remains."""
    atexit._run_exitfuncs()
    if "multiprocessing.util" in sys.modules:
        sys.modules["multiprocessing.util"]._exit_function()
    deadline = time.monotonic() + STRAY_GRACE_S
    while True:
        commands = [processes.command_line(pid) for pid in processes.children() if pid not in earlier]
        strays = [command for command in commands if not any(name in command for name in HARMLESS_CHILDREN)]
        if not strays or time.monotonic() > deadline:
            return strays
        time.sleep(0.02)


def outcome_of(call: Callable[[], object]) -> Message:
    """`reason` may be published, so whatever the benchmark raised goes into `message`."""
    try:
        call()
    except SystemExit as error:
        plain = error.code is None or isinstance(error.code, int)
        return {
            "status": "failed",
            "reason": f"It called sys.exit({error.code if plain else '...'}).",
            "message": "" if plain else str(error.code),
            "see_output": True,
        }
    except BaseException as error:
        # By name: importing unittest and pytest just to recognise their exceptions would slow every start.
        if {"SkipTest", "Skipped"} & {cls.__name__ for cls in type(error).__mro__}:
            return {"status": "skipped", "reason": str(error) or type(error).__name__}
        ours = os.path.dirname(__file__)
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if not frame.filename.startswith((ours, "<frozen"))
        ]
        places = [(frame.filename, frame.lineno) for frame in frames]
        if isinstance(error, SyntaxError) and error.filename:
            places.append((error.filename, error.lineno))
        summary = "".join(traceback.format_exception_only(type(error), error)).strip()
        return {
            "status": "failed",
            "exception": type(error).__name__,
            "places": places,
            "message": summary[:2000] + "\n" + "".join(traceback.format_list(frames[-6:])),
        }
    return {"status": "ok"}


def main() -> None:
    worker = Worker()
    faulthandler.enable()
    imports.offer_asv_adapter()
    if worker.spec["kind"] == "asv":
        from .handwritten import load
    else:
        from .suite import load

        worker.watch.wrap_open()
    worker.reply({"failure": outcome_of(lambda: load(worker)), "reads": worker.watch.take()})
    os._exit(1)
