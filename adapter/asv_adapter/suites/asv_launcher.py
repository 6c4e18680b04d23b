"""The host's end of guest/asv_script.py: asv's processes, each under a warden."""

import json
import os
import select
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from asv_adapter.asv_compat import running
from asv_adapter.builds.build import Build
from asv_adapter.process import guarded
from asv_adapter.suites import launch
from asv_adapter.suites.worker import Message

KEPT_OUTPUT_BYTES = 2**16


class AsvLauncher:
    def __init__(self, build: Build, spec: Message, profile: Path | None = None) -> None:
        """With `profile`, benchmarks are profiled into that folder and not measured."""
        self._build = build
        self._scratch = tempfile.TemporaryDirectory(prefix="asv-adapter-")
        self.folder = Path(self._scratch.name)
        self._records = self.folder / "records"
        self._records.touch()
        self._spec = {
            **spec,
            "script": running.SCRIPT,
            "records": str(self._records),
            "scratch": str(self.folder),
            "profile": profile and str(profile),
        }
        # The generated module then defines nothing: its series are measured by their own workers.
        self._environ = {**build.environ, "ASV_ADAPTER_BRIDGE": ""}
        self._server = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._scratch.cleanup()

    def _spawn(self, args: Sequence[str], cwd: Path) -> guarded.Guarded:
        argv = [self._build.python, guarded.BOOT, "asv_script", json.dumps(self._spec), *args]
        streams: Any = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return guarded.Guarded(argv, self._environ, cwd, self._build.cpus, **streams)

    def start(self, args: Sequence[str]) -> guarded.Guarded:
        self._server = launch.process_name()
        return self._spawn(args, Path.cwd())

    def run(self, args: Sequence[str], cwd: Path, timeout_s: float) -> tuple[str, int]:
        program, output, code = self._spawn(args, cwd), b"", running.TIMED_OUT
        pipe = program.process.stdout
        assert pipe
        try:
            while select.select([pipe], [], [], timeout_s)[0]:
                if not (chunk := os.read(pipe.fileno(), KEPT_OUTPUT_BYTES)):
                    code = program.process.wait()  # The warden holds the pipe until it exits.
                    break
                output = (output + chunk)[-KEPT_OUTPUT_BYTES:]
        finally:
            program.end()
            pipe.close()
        ending = {"mode": args[0], "exit": code, "timeout_s": timeout_s, "process": launch.process_name()}
        with self._records.open("a") as file:
            print(f"\n{json.dumps({**ending, 'of': args[2] if args[2:] else ''})}", file=file)
        return output.decode(errors="replace"), code

    def take_processes(self) -> list[Message]:
        """The records of each process that has ended since the last call, joined."""
        lines = self._records.read_bytes().splitlines()
        self._records.write_bytes(b"")
        found: list[Message] = []
        for line in lines:
            try:
                record = json.loads(line)
            except ValueError:  # A kill may cut a line short.
                continue
            if "address" in record:
                found.append({"mode": "run", "process": self._server})
            elif "of" in record and (not found or "of" in found[-1] or found[-1]["address"] != record["of"]):
                found.append({"address": record["of"]})  # It died before it could write.
            if found:
                found[-1].update(record)
        return found
