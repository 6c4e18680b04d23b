"""The host's end of guest/worker.py."""

import contextlib
import json
import queue
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from asv_adapter import messages
from asv_adapter.builds.build import Build
from asv_adapter.process import guarded
from asv_adapter.records import Entry, Execution, Metric, Status, now_ms
from asv_adapter.suites import launch
from asv_adapter.suites.inputs import Reads

Message = dict[str, Any]

WATCH_INTERVAL_S = 1.0
CLEAN_UP_S = 5.0
# A short limit for the methods should not fail a slow import.
MIN_IMPORT_TIMEOUT_S = 120.0


class WorkerError(Exception):
    def __init__(self, status: Status, reason: str, message: str = "") -> None:
        self.execution = Execution(status, reason=reason, started_at_ms=now_ms(), message=message.strip())


class WorkerClient:
    """Starts its process when first asked, and again whenever the last one is no longer as imported."""

    def __init__(
        self, build: Build, spec: Message, environ: Mapping[str, str], cwd: Path, timeout_s: float
    ) -> None:
        self._build, self._environ, self._cwd = build, environ, cwd
        self._import_timeout_s = max(timeout_s, MIN_IMPORT_TIMEOUT_S)
        self._scratch = tempfile.TemporaryDirectory(prefix="asv-adapter-")
        self._output, self._records = (Path(self._scratch.name, name) for name in ("output", "records"))
        self._spec = {**spec, "records": str(self._records)}
        self._guarded: guarded.Guarded | None = None
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._forks = False
        self._unloadable: WorkerError | None = None
        self._process = ""
        self.load_reads = Reads(started_at_ms=now_ms())
        """What the import took from the working tree."""
        self._reads = Reads()

    def _start(self) -> None:
        if self._unloadable:
            raise self._unloadable
        if self._guarded:
            return
        self._output.write_bytes(b"")
        self._process = launch.process_name()
        with self._output.open("ab") as output:
            argv = [self._build.python, guarded.BOOT, "worker"]
            streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": output}
            self._guarded = guarded.Guarded(argv, self._environ, self._cwd, self._build.cpus, **streams)
        self._replies = queue.SimpleQueue()
        threading.Thread(
            target=_forward, args=(self._guarded.process.stdout, self._replies), daemon=True
        ).start()
        try:
            reply = self._ask(self._spec, self._import_timeout_s)
            self._note(self.load_reads, reply["reads"], reply.get("failure", {}))
            if "failure" in reply:
                raise WorkerError(Status(reply["failure"]["status"]), *self._texts(reply["failure"]))
        except WorkerError as error:
            self._end()
            failure = error.execution
            self._unloadable = WorkerError(
                failure.status, f"{messages.NOT_LOADED} {failure.reason}", failure.message
            )
            raise self._unloadable from None
        self._forks = reply["forks"]

    def _ask(self, request: Message, timeout_s: float) -> Message:
        assert self._guarded and self._guarded.process.stdin
        with contextlib.suppress(BrokenPipeError):  # Its exit code tells more.
            self._guarded.process.stdin.write(json.dumps(request).encode() + b"\n")
            self._guarded.process.stdin.flush()
        deadline = time.monotonic() + timeout_s
        while True:
            line = None
            with contextlib.suppress(queue.Empty):
                line = self._replies.get(timeout=max(0, min(WATCH_INTERVAL_S, deadline - time.monotonic())))
            if self._output.stat().st_size > launch.MAX_OUTPUT_BYTES:
                raise WorkerError(Status.FAILED, launch.TOO_MUCH_OUTPUT)
            if line == b"":
                raise self._crash(self._guarded.process.wait())
            if line and line.startswith(b'{"'):  # A .pth file may have printed before the worker took stdout.
                reply: Message = json.loads(line)
                return reply
            if time.monotonic() >= deadline:
                raise WorkerError(Status.TIMEOUT, launch.timeout_reason(timeout_s))

    def _crash(self, code: int) -> WorkerError:
        return WorkerError(
            Status.FAILED, f"It {guarded.describe_exit(code)}.", guarded.output_tail(self._output)
        )

    def _texts(self, outcome: Message) -> tuple[str, str]:
        return failure_texts(outcome, Path(self._spec["checkout"]), guarded.output_tail(self._output))

    def _note(self, reads: Reads, seen: Message, outcome: Message) -> None:
        reads.imported.update(seen["imported"])
        reads.opened.update(seen["opened"])
        # A module that fails to import leaves no trace in sys.modules, and mending it should bring a retry.
        files = (file for file, _ in outcome.get("places", ()) if file.startswith(self._spec["checkout"]))
        reads.opened.update(file for file in files if "site-packages" not in file)

    def take_reads(self) -> Reads:
        """What the executions since the last call took from the working tree."""
        reads, self._reads = self._reads, Reads()
        return reads

    def describe(self) -> Message:
        """Raises WorkerError."""
        try:
            self._start()
            return self._ask({"describe": True}, self._import_timeout_s)
        except WorkerError:
            self._end()
            raise

    def execute(self, request: Message, timeout_s: float) -> Execution:
        try:
            self._start()
            self._output.write_bytes(b"")
            self._records.write_bytes(b"")
            started_at_ms = now_ms()
            code = self._ask(request, timeout_s)["exit"]
            # A crash may cut the last line short.
            records = [json.loads(line) for line in self._records.read_bytes().split(b"\n")[:-1]]
            last = next((record for record in reversed(records) if "outcome" in record), None)
            if code or last is None:
                raise self._crash(code)
        except WorkerError as error:
            self._end()
            return error.execution
        except KeyboardInterrupt:
            self._end()
            raise
        outcome = last["outcome"]
        status = Status(outcome["status"])
        entries = tuple(
            _entry(record["entry"]) for record in records if "entry" in record and status is Status.OK
        )
        self._note(self._reads, last["reads"], outcome)
        reason, message = self._texts(outcome)
        execution = Execution(
            status, entries, reason, started_at_ms, outcome["elapsed"], self._process, message
        )
        if last["left_children"] or not self._forks:
            self.stop()
        return execution

    def _end(self) -> None:
        if self._guarded:
            self._guarded.end()
            self._close_requests()
            self._guarded = None

    def _close_requests(self) -> None:
        assert self._guarded and self._guarded.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self._guarded.process.stdin.close()

    def stop(self) -> None:
        """End the process, after the suite's own clean-ups. The next request starts another."""
        if self._guarded:
            self._close_requests()
            with contextlib.suppress(queue.Empty):
                self._replies.get(timeout=CLEAN_UP_S)
        self._end()

    def close(self) -> None:
        self.stop()
        self._scratch.cleanup()


def failure_texts(outcome: Message, checkout: Path, output: str) -> tuple[str, str]:
    """The reason and the message, of an outcome from guest/outcomes.py."""
    place = messages.place_of(outcome.get("places", ()), checkout)
    reason = outcome.get("reason") or outcome.get("exception", "") + place
    return reason, f"{outcome.get('message', '')}\n{output if outcome.get('see_output') else ''}".strip()


def _forward(pipe: Any, lines: "queue.SimpleQueue[bytes]") -> None:
    with pipe:
        for line in pipe:
            lines.put(line)
    lines.put(b"")


def _entry(fields: Message) -> Entry:
    return Entry(**{**fields, "metrics": tuple(Metric(*metric) for metric in fields["metrics"])})
