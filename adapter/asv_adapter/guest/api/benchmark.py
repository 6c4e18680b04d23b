"""The benchmark base class, its registry, and the metaclass that generates cases."""

from __future__ import annotations

import os
import sys

from . import reporting
from .entries import make_entry

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from types import FrameType
    from typing import Any

GLOBAL_BENCHMARK_REGISTRY: set[type] = set()

_CO_OPTIMIZED = 1  # inspect's flag for a function's code, without the cost of importing inspect.


class _BenchmarkRegistrar(type):
    def __new__(mcs, clsname: str, bases: tuple[type, ...], attrs: dict[str, Any], **options: Any) -> Any:
        created: Any = super().__new__(mcs, clsname, bases, attrs, **options)
        if not created.is_abstract():
            GLOBAL_BENCHMARK_REGISTRY.add(created)
        return created


class ParameterizedBenchmark(_BenchmarkRegistrar):
    """A metaclass: each `(case, *args)` in `_benchmark_parameters` gives a method `benchmark…__case`."""

    def __new__(mcs, clsname: str, bases: tuple[type, ...], attrs: dict[str, Any], **options: Any) -> Any:
        cases = attrs["_benchmark_parameters"]
        for name in [name for name in attrs if name.startswith("benchmark")]:
            original = attrs.pop(name)
            for case in cases:
                generated = name + "__" + case[0]
                if generated in attrs:
                    raise Exception(f"Benchmark named {generated} already defined.")
                attrs[generated] = _case_method(generated, original, case[1:])
        return super().__new__(mcs, clsname, bases, attrs, **options)


def _case_method(name: str, original_benchmark: Callable[..., Any], params: Sequence[Any]) -> Any:
    # The closure's two variables are named as in TensorFlow, so one reader serves both.
    def method(self: Any) -> Any:
        return original_benchmark(self, *params)

    # An entry is named after the code on the stack, not after the function object.
    method.__code__ = method.__code__.replace(co_name=name)
    method.__name__ = method.__qualname__ = name
    return method


class Benchmark(metaclass=_BenchmarkRegistrar):
    """Stands in for `tf.test.Benchmark`. A subclass's methods named `benchmark…` are its benchmarks."""

    def __init__(self) -> None:
        os.environ["TF_OVERRIDE_GLOBAL_THREADPOOL"] = "1"  # Each Session may then size its own pool.
        super().__init__()

    @classmethod
    def is_abstract(cls) -> bool:
        return len(cls.__mro__) <= 2

    def _get_name(self, overwrite_name: str | None = None) -> str:
        """`Class.method` of the outermost call whose `self` is a Benchmark. Real suites call this."""
        frame: FrameType | None = sys._getframe()
        while frame is not None:
            code = frame.f_code
            # Reading f_locals copies every local, so look at the names first.
            if (
                "self" in code.co_varnames
                or "self" in code.co_freevars
                or "self" in code.co_cellvars
                or not code.co_flags & _CO_OPTIMIZED
            ):
                owner = frame.f_locals.get("self")
                if isinstance(owner, Benchmark):
                    outermost = type(owner).__name__, code.co_name
            frame = frame.f_back
        return f"{outermost[0]}.{overwrite_name or outermost[1]!s}"

    def report_benchmark(
        self,
        iters: int | None = None,
        cpu_time: float | None = None,
        wall_time: float | None = None,
        throughput: float | None = None,
        extras: dict[str, Any] | None = None,
        name: str | None = None,
        metrics: list[dict[str, Any]] | None = None,
    ) -> None:
        """Report one entry. Times are in seconds and throughput in MB/s.

        A metric is a dict of `name` and `value`, and optionally `min_value` and `max_value`.
        """
        name = self._get_name(overwrite_name=name)
        reporting.report(make_entry(name, iters, cpu_time, wall_time, throughput, extras, metrics))

    def run_op_benchmark(
        self,
        sess: Any = None,
        op_or_tensor: Any = None,
        feed_dict: dict[Any, Any] | None = None,
        burn_iters: int = 2,
        min_iters: int = 10,
        store_trace: bool = False,
        store_memory_usage: bool = True,
        name: str | None = None,
        extras: dict[str, Any] | None = None,
        mbs: float = 0,
    ) -> dict[str, Any]:
        """Time an op in a Session, or a callable, and report the median of `min_iters` runs.

        Pass a callable alone, or after None; `feed_dict` holds its keyword arguments. Returns what was
        reported, with the mean, the deviation and any trace added to the extras.
        """
        options = (feed_dict, burn_iters, min_iters, store_trace, store_memory_usage, name, extras, mbs)
        if sess is not None and op_or_tensor is not None:
            values: dict[str, Any] = _tensorflow().TensorFlowBenchmark.run_op_benchmark(
                self, sess, op_or_tensor, *options
            )
            return values
        from .callables import run_callable_benchmark

        return run_callable_benchmark(self, op_or_tensor if sess is None else sess, *options)

    def evaluate(self, tensors: Any) -> Any:
        """Run tensors in the default Session, and return numpy values. Needs TensorFlow."""
        return _tensorflow().TensorFlowBenchmark.evaluate(self, tensors)


def benchmark_config() -> Any:
    """A Session config with the dependency optimizer off. Needs TensorFlow."""
    return _tensorflow().benchmark_config()


def _tensorflow() -> Any:
    from tensorflow.python.platform import benchmark

    return benchmark
