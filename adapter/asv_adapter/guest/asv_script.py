"""Runs asv's own benchmark script, and tells the host what asv does not keep of each process.

Arguments: a JSON spec, and then the script's. Every benchmark's process, forked or not, appends two
records to a file: one as it starts, and one with its exception and its imports as it ends. The mode
`list` is ours: asv's `discover` stops at the first module that does not import.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import json
import math
import os
import pkgutil
import runpy
import sys
import time
from collections.abc import Iterator
from typing import Any

from . import commit_guard, imports, outcomes, reads, runner_internals

PLAIN = (str, int, float, list, dict, bool)


class Recorder:
    def __init__(self, spec: dict[str, Any]) -> None:
        self._spec, self._pid = spec, os.getpid()
        self._watch = reads.Watch(spec["checkout"])
        self._commit = commit_guard.guard_commit(spec["guard"])

    def write(self, **record: Any) -> None:
        with open(self._spec["records"], "a") as file:
            file.write(json.dumps(record, skipkeys=True) + "\n")

    def begin(self, address: str) -> None:
        self._pid = os.getpid()
        self.write(address=address, at=time.time())

    def end(self, error: BaseException | None) -> bool:
        """Whether it failed."""
        failure = outcomes.failure_of(error) if error else self._commit and self._commit.failure()
        if os.getpid() == self._pid:  # Not a child that the benchmark forked.
            self.write(failure=failure, reads=self._watch.take(), ended=time.time())
        return bool(failure)


def main() -> None:
    spec = json.loads(sys.argv[2])
    sys.argv = [spec["script"], *sys.argv[3:]]
    mode, args = sys.argv[1], sys.argv[2:]
    imports.offer_asv_adapter(spec["scratch"])
    recorder = Recorder(spec)
    if mode == "run_server":
        runner_internals.follow_server_forks(recorder.begin, recorder.end)
        runpy.run_path(spec["script"], run_name="__main__")
        return
    recorder.begin("" if mode == "list" else args[1])
    try:
        if mode == "list":
            _list(spec["script"], args[0], recorder)
        elif mode == "run" and spec["profile"]:
            _profile(spec["script"], args[0], args[1], spec["profile"], args[-1])
        else:
            _run_script(spec["script"])
    except BaseException as error:
        recorder.end(error)
        raise
    if recorder.end(None) and mode == "setup_cache":
        sys.exit(1)


def _run_script(script: str) -> None:
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as error:
        trace: Any = error.__traceback__
        while trace.tb_next:
            trace = trace.tb_next
        if error.code or trace.tb_frame.f_code.co_filename != script:  # Else it is the script's own end.
            raise


def _prepare(script: str, root: str) -> None:
    if problem := runner_internals.installed_version_problem():
        raise ImportError(problem)
    # Whatever its mode, the script first applies ASV_PYTHONPATH, or drops PYTHONPATH.
    argv, sys.argv = sys.argv, [script, "--help"]
    with contextlib.redirect_stdout(None):
        _run_script(script)
    sys.argv = argv
    runner_internals.prepare(root)


def _list(script: str, root: str, recorder: Recorder) -> None:
    _prepare(script, root)
    from asv_runner.discovery import disc_benchmarks

    unloaded = dict(_import_failures(os.path.basename(root)))
    definitions = [
        {key: value for key, value in vars(benchmark).items() if isinstance(value, PLAIN) and key[0] != "_"}
        for benchmark in disc_benchmarks(root, ignore_import_errors=True)
    ]
    recorder.write(definitions=definitions, unloaded=unloaded)


def _import_failures(name: str) -> Iterator[tuple[str, outcomes.Outcome]]:
    """asv_runner only prints those that it passes over."""
    try:
        module = importlib.import_module(name)
    except BaseException as error:
        yield name.partition(".")[2], outcomes.failure_of(error)
        return
    for inner in pkgutil.iter_modules(getattr(module, "__path__", ()), f"{name}."):
        yield from _import_failures(inner.name)


def _profile(script: str, root: str, address: str, folder: str, result_path: str) -> None:
    """One call, where asv's own profile would follow a whole measurement and hold no op traces."""
    _prepare(script, root)
    from asv_runner.benchmarks.mark import SkipNotImplemented
    from asv_runner.discovery import get_benchmark_from_name

    from .profiling import run_profiled

    benchmark, result = get_benchmark_from_name(root, address), math.nan
    if benchmark.setup_cache_key is not None:
        benchmark.set_cache(runner_internals.load_setup_cache())
    if not benchmark.do_setup():
        call = functools.partial(benchmark.func, *runner_internals.call_arguments(benchmark))
        try:
            with contextlib.suppress(SkipNotImplemented):
                run_profiled(call, folder)
                result = 0
        finally:
            benchmark.do_teardown()
    with open(result_path, "w") as file:
        json.dump(result, file)
