"""A suite of Benchmark classes, as a file or as an installed module."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from asv_adapter.builds.build import Build
from asv_adapter.errors import UserError
from asv_adapter.project.project import Project
from asv_adapter.project.settings import Suite
from asv_adapter.records import Entry, Execution, Kind, Method, MethodRun, Status, default_name
from asv_adapter.suites import launch
from asv_adapter.suites.inputs import Reads
from asv_adapter.suites.source import Listing, Sampling
from asv_adapter.suites.worker import WorkerClient, WorkerError


class PythonSource:
    def __init__(self, suite: Suite, build: Build, project: Project) -> None:
        self._suite, project_root = suite, project.root
        self._files: list[str] = []
        self._words: dict[str, list[str]] = {}
        self._view: tempfile.TemporaryDirectory[str] | None = None

        def expand(value: object) -> object:
            return launch.expand(value, build, project_root) if isinstance(value, str) else value

        spec = {
            "name": suite.name,
            "path": suite.path and str((project_root / suite.path).resolve()),
            "module": suite.module,
            "args": [expand(arg) for arg in suite.args],
            "constructor": {name: expand(value) for name, value in suite.constructor.items()},
            "isolate": suite.isolate,
            **launch.commit_spec(project, suite, build),
        }
        cwd = project_root / launch.expand(suite.cwd or ".", build, project_root)
        if not cwd.is_dir():
            raise UserError(f'The "cwd" of the suite {suite.key} is {cwd}, which is no folder. Correct it.')
        environ = launch.suite_environ(suite, build, project_root)
        self._worker = WorkerClient(build, spec, environ, self._without_packages(cwd, build), suite.timeout_s)

    def _without_packages(self, folder: Path, build: Build) -> Path:
        """A benchmark's `python -m package` must not find the project in its working folder."""
        shadowing = {
            path for name in build.packages for path in (folder / name / "__init__.py", folder / f"{name}.py")
        }
        if not any(path.exists() for path in shadowing):
            return folder
        self._view = tempfile.TemporaryDirectory(prefix="asv-adapter-")
        view = Path(self._view.name)
        for path in folder.iterdir():
            if path / "__init__.py" in shadowing and path.is_dir():
                # Without __init__.py it loses to the installed package, and its data can still be read.
                (view / path.name).mkdir()
                for inner in set(path.iterdir()) - shadowing:
                    (view / path.name / inner.name).symlink_to(inner)
            elif path not in shadowing:
                (view / path.name).symlink_to(path)
        return view

    def listing(self) -> Listing:
        try:
            reply = self._worker.describe()
        except WorkerError as error:
            return Listing(failure=error.execution)
        self._files, self._words = reply["files"], reply["words"]
        methods = [Method(kind=Kind.PYTHON, suite=self._suite.key, **fields) for fields in reply["methods"]]
        return Listing(methods, [Path(file) for file in reply["files"]] if self._suite.path else [])

    def execute(self, methods: Sequence[Method], sampling: Sampling) -> Iterator[MethodRun]:
        for method in methods:
            started = time.monotonic()
            executions = [self._execute(method)]
            while len(executions) < sampling.count and executions[-1].status is Status.OK:
                if sampling.patience_s is not None and time.monotonic() - started > sampling.patience_s:
                    break
                executions.append(self._execute(method))
            yield MethodRun(method, tuple(executions))

    def _execute(self, method: Method, profile: Path | None = None) -> Execution:
        request = {"id": method.id, "owner": method.owner, "profile": profile and str(profile)}
        execution = self._worker.execute(request, self._suite.timeout_s)
        measured = any(
            e.wall_time > 0 or e.cpu_time > 0 or e.throughput > 0 or e.metrics for e in execution.entries
        )
        if execution.status is not Status.OK or measured:
            return execution
        elapsed = Entry(
            f"{default_name(method)}.elapsed_nothing_reported", 1, wall_time=execution.elapsed_s or 0.0
        )
        return execution._replace(entries=(*execution.entries, elapsed))

    def reads(self, method: Method) -> Reads:
        at_import, later = self._worker.load_reads, self._worker.take_reads()
        in_code = (
            word
            for key in (method.id, f"{method.owner}.{method.family}")
            for word in self._words.get(key, ())
        )
        return Reads(
            words={*in_code, *launch.words_of(self._suite)},
            imported=at_import.imported | later.imported,
            covered=set(self._files),
            opened=at_import.opened | later.opened,
            started_at_ms=at_import.started_at_ms,
        )

    def profile(self, method: Method, folder: Path) -> Execution:
        return self._execute(method, folder)

    def close(self) -> None:
        self._worker.close()
        if self._view:
            self._view.cleanup()
