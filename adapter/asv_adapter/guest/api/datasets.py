"""Benchmarks of input pipelines: any iterable here, and tf.data through TensorFlow's own class."""

from __future__ import annotations

import itertools
import sys
import time

from .benchmark import Benchmark

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ENDED = object()


class DatasetBenchmarkBase(Benchmark):
    """Stands in for the class of this name in `tensorflow.python.data.benchmarks.benchmark_base`."""

    def run_op_benchmark(  # type: ignore[override]  # TensorFlow's class changes the signature too.
        self, op: Any, iters: int = 1, warmup: bool = True, session_config: Any = None
    ) -> float:
        """Return the median seconds to get an iterable's first element, or to run a graph's op."""
        if _is_tensorflows(op):
            return float(_tensorflow_class()().run_op_benchmark(op, iters, warmup, session_config))
        return _median_seconds(op, 1, iters, warmup)

    def run_benchmark(
        self,
        dataset: Any,
        num_elements: int,
        iters: int = 1,
        warmup: bool = True,
        apply_default_optimizations: bool = False,
        session_config: Any = None,
    ) -> float:
        """Return the median, over `iters` passes through `num_elements`, of the seconds per element."""
        if _is_tensorflows(dataset):
            options = (iters, warmup, apply_default_optimizations, session_config)
            return float(_tensorflow_class()().run_benchmark(dataset, num_elements, *options))
        return _median_seconds(dataset, num_elements, iters, warmup) / num_elements

    def run_and_report_benchmark(
        self,
        dataset: Any,
        num_elements: int,
        name: str,
        iters: int = 5,
        extras: dict[str, Any] | None = None,
        warmup: bool = True,
        apply_default_optimizations: bool = False,
        session_config: Any = None,
    ) -> float:
        """Report `run_benchmark`'s result as `<name>.eager` or `<name>.graph`, and return it."""
        options = (warmup, apply_default_optimizations, session_config)
        if _is_tensorflows(dataset):
            report = _tensorflow_class().run_and_report_benchmark
            return float(report(self, dataset, num_elements, name, iters, extras, *options))
        wall_time = self.run_benchmark(dataset, num_elements, iters, *options)
        extras = {**(extras or {}), "implementation": "eager", "num_elements": num_elements}
        self.report_benchmark(wall_time=wall_time, iters=iters, name=f"{name}.eager", extras=extras)
        return wall_time


def _is_tensorflows(subject: Any) -> bool:
    tf = sys.modules.get("tensorflow")  # Nothing can be TensorFlow's until it has been imported.
    if tf is None:
        return False
    if isinstance(subject, tf.data.Dataset):
        return True
    return not tf.executing_eagerly() and any(
        isinstance(part, tf.Operation) or tf.is_tensor(part) for part in tf.nest.flatten(subject)
    )


def _tensorflow_class() -> Any:
    from tensorflow.python.data.benchmarks import benchmark_base

    return benchmark_base.DatasetBenchmarkBase


def _median_seconds(dataset: Any, num_elements: int, iters: int, warmup: bool) -> float:
    import statistics

    if num_elements < 1 or iters < 1:
        raise ValueError(f"num_elements and iters must be at least 1, not {num_elements} and {iters}")
    seconds = []
    for _ in range(iters):
        if warmup:
            _consume(dataset, num_elements)
        seconds.append(_consume(dataset, num_elements))
    return statistics.median(seconds)


def _consume(dataset: Any, num_elements: int) -> float:
    """Time one pass. As with tf.data, making the iterator is not timed, and skipping runs in C."""
    is_factory = callable(dataset) and not hasattr(dataset, "__iter__")
    last = itertools.islice(dataset() if is_factory else dataset, num_elements - 1, None)
    start = time.perf_counter()
    element = next(last, _ENDED)
    seconds = time.perf_counter() - start
    if element is _ENDED:
        raise ValueError(
            f"The dataset ended before {num_elements} elements. Lower num_elements or, if it is a "
            "generator that an earlier pass used up, pass a function that returns a new one."
        )
    return seconds
