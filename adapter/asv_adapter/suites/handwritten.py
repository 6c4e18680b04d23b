"""The project's own asv benchmarks. Each combination of params is one method."""

import itertools
import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from asv_adapter import messages
from asv_adapter.builds.build import Build
from asv_adapter.guest.syntax import QUOTE
from asv_adapter.project.project import Project
from asv_adapter.project.settings import Suite
from asv_adapter.records import Definition, Execution, Kind, Method, MethodRun, Status, handwritten_id
from asv_adapter.suites import launch
from asv_adapter.suites.inputs import Reads
from asv_adapter.suites.source import Listing, Sampling
from asv_adapter.suites.worker import WorkerClient, WorkerError

# Timings are cheap once a `time_` benchmark has warmed up, so one observation takes a few.
MIN_REPEAT = 3
ASV_HOOKS = ("setup", "setup_cache", "teardown")


class HandwrittenSource:
    def __init__(
        self, suite: Suite, build: Build, project: Project, definitions: dict[str, Definition]
    ) -> None:
        self._suite, self._definitions = suite, definitions
        self._checkout, self._folder = launch.checkout_of(project), project.benchmark_dir.resolve()
        self._scratch = tempfile.TemporaryDirectory(prefix="asv-adapter-")

        def worker(isolate: bool) -> WorkerClient:
            spec = {"kind": "asv", "path": str(project.benchmark_dir), "isolate": isolate}
            spec["checkout"] = str(self._checkout)
            return WorkerClient(build, spec, build.environ, Path(self._scratch.name), suite.timeout_s)

        self._worker = worker(isolate=False)
        # Peak memory counts all that is imported. Unless it forks, asv imports only the benchmark's module.
        forks = project.conf.get("launch_method") == "forkserver"
        self._peak_memory_worker = self._worker if forks else worker(isolate=True)
        self._caches: dict[str, tuple[str, Execution]] = {}

    def listing(self) -> Listing:
        try:
            reply = self._worker.describe()
        except WorkerError as error:
            return Listing(failure=error.execution)
        methods = []
        for definition in reply["definitions"]:
            name, version = definition["name"], definition["version"]
            self._definitions[name] = definition
            for params in itertools.product(*definition["params"]):
                case = json.dumps(params) if params else ""
                methods.append(
                    Method(handwritten_id(name, params), Kind.ASV, self._suite.key, "", name, version, case)
                )
        errors = reply["import_errors"].strip()
        if not errors:
            return Listing(methods)
        text = (
            f"A module in {self._suite.key} did not import. {errors.rpartition(chr(10))[2]}\n{errors[-2000:]}"
        )
        return Listing(
            methods, failure=messages.split_failure(Execution(Status.FAILED, reason=text), self._checkout)
        )

    def execute(self, methods: Sequence[Method], sampling: Sampling) -> Iterator[MethodRun]:
        for method in methods:
            definition = self._definitions[method.family]
            is_default = sampling.patience_s is not None
            if definition["type"] == "time":
                own_choice = is_default and definition.get("repeat")
                most = max(sampling.count, MIN_REPEAT)
                repeat = [1, most, sampling.patience_s] if is_default else [most, most, 0]
                executions = [self._execute(method, {} if own_choice else {"repeat": repeat})]
            else:
                executions = [self._execute(method, {})]
                while (
                    not is_default and len(executions) < sampling.count and executions[-1].status is Status.OK
                ):
                    executions.append(self._execute(method, {}))
            yield MethodRun(method, tuple(executions))

    def _execute(self, method: Method, attributes: dict[str, Any], profile: Path | None = None) -> Execution:
        definition = self._definitions[method.family]
        timeout_s = definition.get("timeout") or self._suite.timeout_s
        index = 0
        for axis, value in zip(definition["params"], json.loads(method.case or "[]"), strict=True):
            index = index * len(axis) + axis.index(value)
        address = f"{method.family}-{index}" if method.case else method.family
        request = {
            "id": method.id,
            "address": address,
            "attributes": attributes,
            "profile": profile and str(profile),
        }
        worker = self._peak_memory_worker if definition["type"] == "peakmemory" else self._worker
        key = definition.get("setup_cache_key")
        if key is None:
            with tempfile.TemporaryDirectory(dir=self._scratch.name) as folder:
                return worker.execute({**request, "folder": folder}, timeout_s)
        if key not in self._caches:
            folder = tempfile.mkdtemp(dir=self._scratch.name)
            limit_s = definition.get("setup_cache_timeout") or timeout_s
            self._caches[key] = (
                folder,
                self._worker.execute({**request, "folder": folder, "setup_cache": True}, limit_s),
            )
        folder, prepared = self._caches[key]
        if prepared.status is not Status.OK:
            return prepared._replace(reason=f"{messages.NO_SETUP_CACHE} {prepared.reason}")
        return worker.execute({**request, "folder": folder}, timeout_s)

    def reads(self, method: Method) -> Reads:
        """asv's process is left as it is, so only modules and the files that the code names are seen."""
        loaded = self._worker.load_reads
        parts = method.family.split(".")
        modules = {
            str(self._folder.joinpath(*parts[:-inner]).with_suffix(".py"))
            for inner in (1, 2)
            if parts[:-inner]
        }
        values = (QUOTE + value.strip("'\"") for value in json.loads(method.case or "[]"))
        later = self._worker.take_reads().imported | self._peak_memory_worker.take_reads().imported
        return Reads(
            words={*parts[-2:], *ASV_HOOKS, *values},
            imported=modules & loaded.imported,
            loaded=loaded.imported | later,
            started_at_ms=loaded.started_at_ms,
        )

    def profile(self, method: Method, folder: Path) -> Execution:
        return self._execute(method, {}, folder)

    def close(self) -> None:
        self._worker.close()
        self._peak_memory_worker.close()
        self._scratch.cleanup()
