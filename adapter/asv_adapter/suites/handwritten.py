"""The project's own asv benchmarks, as asv runs them.

Each combination of params is one method, and each process that asv starts for it is one execution.
"""

import itertools
import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from asv_adapter import messages
from asv_adapter.asv_compat import running
from asv_adapter.builds.build import Build
from asv_adapter.guest.syntax import QUOTE
from asv_adapter.process.guarded import describe_exit
from asv_adapter.project.project import Project, possible_modules
from asv_adapter.project.settings import Suite
from asv_adapter.records import (
    Definition,
    Entry,
    Execution,
    Kind,
    Method,
    MethodRun,
    Metric,
    Status,
    handwritten_id,
    now_ms,
)
from asv_adapter.suites import launch
from asv_adapter.suites.asv_launcher import AsvLauncher
from asv_adapter.suites.inputs import ASV_HOOKS, Reads
from asv_adapter.suites.source import Listing, Sampling
from asv_adapter.suites.worker import Message, failure_texts

# asv's own limit on discovery is `install_timeout`, which has this default.
LISTING_TIMEOUT_S = 600.0
SKIPPED = "The benchmark skipped itself, or returned NaN."
NO_ROUNDS = Execution(Status.SKIPPED, reason="Its `rounds` is 0.")


class HandwrittenSource:
    def __init__(
        self, suite: Suite, build: Build, project: Project, definitions: dict[str, Definition]
    ) -> None:
        self._suite, self._definitions, self._conf = suite, definitions, project.conf
        self._checkout, self._root = launch.checkout_of(project), project.benchmark_dir
        self._build, self._spec = build, launch.commit_spec(project, suite, build)
        self._started_at_ms = now_ms()
        self._loaded: set[str] = set()
        self._imported: dict[str, set[str]] = defaultdict(set)
        self._listed: dict[str, Definition] = {}
        self._indexes: dict[str, int] = {}
        self.holds_runs = False
        """Whether `execute` has finished runs that it has yet to yield."""

    def listing(self) -> Listing:
        timeout_s = self._conf.get("install_timeout", LISTING_TIMEOUT_S)
        with AsvLauncher(self._build, self._spec) as launcher:
            output, _ = launcher.run(["list", str(self._root)], launcher.folder, timeout_s)
            process = launcher.take_processes()[-1]
        self._loaded = set(process.get("reads", {}).get("imported", ()))
        if "definitions" not in process:
            failure = self._failure(process, output, setting='"install_timeout"')
            return Listing(failure=failure._replace(reason=f"{messages.NOT_LOADED} {failure.reason}"))
        methods = []
        for definition in process["definitions"]:
            name, version = definition["name"], definition["version"]
            self._definitions[name] = self._listed[name] = definition
            for index, params in enumerate(itertools.product(*definition["params"])):
                case = json.dumps(params) if params else ""
                methods.append(
                    Method(handwritten_id(name, params), Kind.ASV, self._suite.key, "", name, version, case)
                )
                self._indexes[methods[-1].id] = index
        unloaded = {}
        for module, outcome in process["unloaded"].items():
            failure = self._failure({**process, "failure": outcome}, output)
            stage = f"A module in {self._suite.key} did not import."
            unloaded[module] = failure._replace(reason=f"{stage} {failure.reason}")
        return Listing(methods, failure=next(iter(unloaded.values()), None), unloaded=unloaded)

    def execute(self, methods: Sequence[Method], sampling: Sampling) -> Iterator[MethodRun]:
        rounds = sampling.count if sampling.patience_s is None else None
        for batch in self._batches(methods, small=sampling.may_stop):
            executions: dict[str, list[Execution]] = defaultdict(list)
            try:
                with AsvLauncher(self._build, self._spec) as launcher:
                    runs = self._run(batch, launcher, rounds, self._conf.get("launch_method"), executions)
            except KeyboardInterrupt:
                for method in batch:
                    if finished := tuple(e for e in executions[method.id] if e.status is Status.OK):
                        yield MethodRun(method, finished)
                raise
            for position, run in enumerate(runs, 1):
                self.holds_runs = position < len(runs)
                yield run

    def _batches(self, methods: Sequence[Method], small: bool) -> list[list[Method]]:
        """What asv gets at once, and so what a kill can lose: a module, or if `small` a benchmark.

        All that share a `setup_cache` stay together, since asv gives it the longest of their timeouts.
        """
        batches: dict[str, list[Method]] = defaultdict(list)
        of_cache: dict[str, str] = {}
        for method in methods:
            key = method.family if small else self._module_of(method)
            if cache := self._definitions[method.family].get("setup_cache_key"):
                key = of_cache.setdefault(cache, key)
            batches[key].append(method)
        return list(batches.values())

    def _module_of(self, method: Method) -> str:
        return next((file for file in self._possible_files(method) if file in self._loaded), "")

    def _possible_files(self, method: Method) -> list[str]:
        return list(map(str, possible_modules(self._root.resolve(), method.family)))

    def _run(
        self,
        batch: Sequence[Method],
        launcher: AsvLauncher,
        rounds: int | None,
        launch_method: str | None,
        executions: dict[str, list[Execution]],
    ) -> list[MethodRun]:
        """`executions` is filled in as they end."""
        selected: dict[str, list[int]] = defaultdict(list)
        by_address: dict[str, Method] = {}
        for method in batch:
            index = self._indexes[method.id]
            selected[method.family].append(index)
            by_address[running.address_of(self._listed[method.family], index)] = method
        caches: dict[str | None, Message] = {}

        def listen(attempts: Sequence[running.Attempt]) -> None:
            processes = {}
            for process in launcher.take_processes():
                if process["mode"] == "setup_cache":
                    caches[self._listed[process["address"]]["setup_cache_key"]] = process
                else:
                    processes[process["address"]] = process
            for attempt in attempts:
                method = by_address[attempt.address]
                cache = caches.get(self._listed[method.family].get("setup_cache_key"), {})
                own = processes.get(attempt.address, {})
                for process in (cache, own):
                    self._imported[method.id].update(process.get("reads", {}).get("imported", ()))
                executions[method.id].append(self._execution(method, attempt, own, cache))

        try:
            running.run_benchmarks(
                [(self._listed[name], sorted(indexes)) for name, indexes in selected.items()],
                self._root,
                launcher,
                listen,
                default_timeout_s=self._suite.timeout_s,
                launch_method=launch_method,
                rounds=rounds,
            )
        except running.ServerError as error:
            lost = Execution(Status.FAILED, (), "asv's fork server ended.", now_ms(), message=str(error))
            for method in batch:
                if len(executions[method.id]) < (rounds or self._listed[method.family].get("rounds", 1)):
                    executions[method.id].append(lost)
        return [MethodRun(method, tuple(executions[method.id] or [NO_ROUNDS])) for method in batch]

    def _execution(
        self, method: Method, attempt: running.Attempt, process: Message, cache: Message
    ) -> Execution:
        if attempt.lacks_cache:
            failure = self._failure(cache, attempt.output)
            return failure._replace(reason=f"{messages.NO_SETUP_CACHE} {failure.reason}")
        process = {"exit": attempt.exit_code, "timeout_s": attempt.timeout_s, **process}
        if process.get("failure") or not attempt.values:
            return self._failure(process, attempt.output)
        if not all(isinstance(value, int | float) for value in attempt.values):
            message = f"It returned {attempt.values[0]!r:.100}"
            return _ended(process, Status.FAILED, "It did not return a number.")._replace(message=message)
        if all(math.isnan(value) for value in attempt.values):
            return _ended(process, Status.SKIPPED, SKIPPED)
        metrics = (Metric("value", float(value)) for value in attempt.values)
        entries = tuple(Entry(method.id, attempt.number, metrics=(metric,)) for metric in metrics)
        return _ended(process, Status.OK)._replace(entries=entries)

    def _failure(self, process: Message, output: str, setting: str = "") -> Execution:
        status, code = Status.FAILED, process.get("exit")
        message = "\n".join(output[-2000:].strip().splitlines()[-12:])
        if process.get("failure"):
            reason, message = failure_texts(process["failure"], self._checkout, message)
        elif code == running.TIMED_OUT:
            setting = setting or 'its `timeout` attribute, or "default_benchmark_timeout"'
            status, reason = Status.TIMEOUT, launch.timeout_reason(process["timeout_s"], setting)
        elif "ended" in process and not code:
            reason = "It did not return a number."
        elif code is None or code < -128:  # asv has codes of its own, as for a result that is missing.
            reason = "It ended without a result."
        else:
            reason = f"It {describe_exit(code)}."
        return _ended(process, status, reason)._replace(message=message)

    def reads(self, method: Method) -> Reads:
        """asv's process is left as it is, so only modules and the files that the code names are seen."""
        values = (QUOTE + value.strip("'\"") for value in json.loads(method.case or "[]"))
        return Reads(
            words={*method.family.split(".")[-2:], *ASV_HOOKS, *values},
            imported=self._loaded.intersection(self._possible_files(method)),
            loaded=self._loaded | self._imported.pop(method.id, set()),
            started_at_ms=self._started_at_ms,
        )

    def profile(self, method: Method, folder: Path) -> Execution:
        with AsvLauncher(self._build, self._spec, folder) as launcher:
            (run,) = self._run(
                [method], launcher, rounds=1, launch_method="spawn", executions=defaultdict(list)
            )
        return run.executions[0]._replace(entries=())

    def close(self) -> None:
        self.holds_runs = False  # No process outlives the call that started it.


def _ended(process: Message, status: Status, reason: str = "") -> Execution:
    started_at_ms = int(process["at"] * 1000) if "at" in process else now_ms()
    elapsed_s = max(0.0, process["ended"] - process["at"]) if {"at", "ended"} <= process.keys() else None
    return Execution(status, (), reason, started_at_ms, elapsed_s, process.get("process", ""))
