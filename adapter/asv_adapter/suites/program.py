"""One run of a binary suite's program."""

import re
import shutil
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from asv_adapter.builds.build import Build
from asv_adapter.errors import UserError
from asv_adapter.process import guarded
from asv_adapter.process.watching import wait_while_progressing
from asv_adapter.project.settings import Suite
from asv_adapter.records import Execution, Status, now_ms
from asv_adapter.suites import launch

# What Google Benchmark says about the machine, before any benchmark has run.
_PREAMBLE = re.compile(
    r"^(\d{4}-\d\d-\d\dT\S+|Running .*|Run on .*|CPU Caches:|  L\d .*|Load Average.*|\*{3}WARNING.*)$\n?",
    re.M,
)


class Ending(NamedTuple):
    status: Status
    reason: str
    started_at_ms: int
    elapsed_s: float
    errors: str
    """The last lines of its stderr."""

    def failure(self, if_clean: str) -> Execution:
        """For a run that did not give what was wanted of it."""
        status = Status.FAILED if self.status is Status.OK else self.status
        return Execution(status, (), self.reason or if_clean, self.started_at_ms, message=self.errors)


class _TooMuchOutput(Exception):
    pass


class Program:
    def __init__(self, suite: Suite, build: Build, project_root: Path) -> None:
        self._suite, self._build = suite, build
        self.environ = launch.suite_environ(suite, build, project_root)
        self.args = [launch.expand(arg, build, project_root) for arg in suite.args]
        named = launch.expand(str(suite.binary), build, project_root)
        self.path = project_root / named
        if "/" not in named and not self.path.is_file():
            self.path = Path(shutil.which(named, path=self.environ.get("PATH")) or self.path)
        self._cwd = project_root / launch.expand(suite.cwd or ".", build, project_root)
        if not self._cwd.is_dir():
            raise UserError(
                f'The "cwd" of the suite {suite.key} is {self._cwd}, which is no folder. Correct it.'
            )

    def run(self, args: Sequence[str], folder: Path, report: Path | None = None, **variables: str) -> Ending:
        """Leave `stdout` and `stderr` in `folder`. The time limit starts again whenever `report` grows."""
        streams = [folder / "stdout", folder / "stderr"]

        def progress() -> int:
            if sum(stream.stat().st_size for stream in streams) > launch.MAX_OUTPUT_BYTES:
                raise _TooMuchOutput
            return report.stat().st_size if report and report.exists() else 0

        argv, environ = [str(self.path), *args], {**self.environ, **variables}
        started_at_ms, started = now_ms(), time.monotonic()
        with streams[0].open("wb") as stdout, streams[1].open("wb") as stderr:
            running = guarded.Guarded(
                argv,
                environ,
                self._cwd,
                self._build.cpus,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )
        status, reason = Status.OK, ""
        try:
            if not wait_while_progressing(running.process, progress, self._suite.timeout_s):
                status, reason = Status.TIMEOUT, launch.timeout_reason(self._suite.timeout_s)
        except _TooMuchOutput:
            status, reason = Status.FAILED, launch.TOO_MUCH_OUTPUT
        finally:
            code = running.end()
        if code and status is Status.OK:
            status, reason = Status.FAILED, f"It {guarded.describe_exit(code)}."
        errors = _PREAMBLE.sub("", guarded.output_tail(streams[1]))
        return Ending(status, reason, started_at_ms, time.monotonic() - started, errors)
