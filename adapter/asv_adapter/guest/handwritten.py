"""A project's own `time_` and `track_` benchmarks, found and run by asv_runner's code."""

from __future__ import annotations

import contextlib
import functools
import io
import json
import math
import os
import tempfile
from typing import TYPE_CHECKING, Any, NoReturn

from asv_runner.discovery import disc_benchmarks, get_benchmark_from_name

from . import runner_internals
from .api.entries import make_entry

if TYPE_CHECKING:
    from .worker import Message, Worker

PLAIN = (str, int, float, list, dict, bool)


class Skipped(Exception):
    pass


def load(worker: Worker) -> NoReturn:
    if problem := runner_internals.installed_version_problem():
        raise ImportError(problem)
    # The generated module then defines nothing: its series are measured by their own workers.
    os.environ["ASV_ADAPTER_BRIDGE"] = ""
    worker.serve(HandwrittenSuite(worker))


class HandwrittenSuite:
    def __init__(self, worker: Worker) -> None:
        self._report = worker.report
        self._root: str = worker.spec["path"]
        runner_internals.prepare(self._root)
        # asv_runner prints the import errors that it passes over, and offers no other way to learn of them.
        with contextlib.redirect_stderr(io.StringIO()) as printed:
            discovers = not worker.spec["isolate"]
            self._benchmarks = (
                list(disc_benchmarks(self._root, ignore_import_errors=True)) if discovers else []
            )
        self._import_errors = printed.getvalue() if "Traceback (most" in printed.getvalue() else ""

    def describe(self) -> Message:
        definitions = [
            {
                key: value
                for key, value in vars(benchmark).items()
                if isinstance(value, PLAIN) and key[0] != "_"
            }
            for benchmark in self._benchmarks
        ]
        return {"definitions": definitions, "import_errors": self._import_errors}

    def execute(self, request: Message) -> None:
        address = request["address"]
        os.chdir(request["folder"])
        if request.get("setup_cache"):
            runner_internals.run_setup_cache(self._root, address)
            return
        if request["profile"]:
            self._profile(address, request["profile"])
            return
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "result")
            runner_internals.run_benchmark(self._root, address, request["attributes"], path)
            with open(path) as file:
                result = json.load(file)
        self._report_samples(result, request["id"])

    def _profile(self, address: str, folder: str) -> None:
        from .profiling import run_profiled

        benchmark = get_benchmark_from_name(self._root, address)
        if benchmark.setup_cache_key is not None:
            benchmark.set_cache(runner_internals.load_setup_cache())
        if benchmark.do_setup():
            raise Skipped("The benchmark skipped itself.")
        try:
            run_profiled(
                functools.partial(benchmark.func, *runner_internals.call_arguments(benchmark)), folder
            )
        finally:
            benchmark.do_teardown()

    def _report_samples(self, result: Any, name: str) -> None:
        sampled = isinstance(result, dict) and "samples" in result and "number" in result
        samples = result["samples"] if sampled else [result]
        if not all(isinstance(sample, (int, float)) for sample in samples) or not samples:
            raise TypeError(f"The benchmark returned {result!r:.100}, which is not a number")
        if all(math.isnan(sample) for sample in samples):
            raise Skipped("The benchmark skipped itself, or returned NaN.")
        for sample in samples:
            metrics = [{"name": "value", "value": sample}]
            self._report(make_entry(name, iters=result["number"] if sampled else 0, metrics=metrics))
