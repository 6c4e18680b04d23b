"""`main()`: run the benchmarks that the command line selects."""

from __future__ import annotations

import sys

from . import reporting
from .benchmark import GLOBAL_BENCHMARK_REGISTRY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

# `benchmarks` is the flag's name in older TensorFlow releases.
_FLAGS = ("--benchmark_filter=", "-benchmark_filter=", "--benchmarks=", "-benchmarks=")


def main(argv: list[str] | None = None) -> NoReturn:
    """Stands in for `tf.test.main`: with `--benchmark_filter=REGEX` run benchmarks, else unit tests."""
    worker = reporting.worker()
    if worker is not None:
        worker.hand_over()
    argv = sys.argv if argv is None else argv
    flag = next((arg for arg in argv if arg.startswith(_FLAGS)), None)
    if flag is not None:
        argv.remove(flag)

    def run(arguments: list[str]) -> None:
        if flag is None:
            _run_tests(arguments)
        else:
            _run_benchmarks(flag.partition("=")[2])

    if "absl.flags" in sys.modules:  # The suite may have defined flags, which fail until parsed.
        from absl import app

        app.run(run, argv=argv)
    else:
        run(argv)
    sys.exit()


def _run_tests(argv: list[str]) -> None:
    import unittest

    print("Running unit tests. To run benchmarks, pass --benchmark_filter=all or =REGEX.", file=sys.stderr)
    unittest.main(argv=argv)


def _run_benchmarks(regex: str) -> None:
    import re

    pattern = re.compile("" if regex == "all" else regex)
    tensorflows = getattr(
        sys.modules.get("tensorflow.python.platform.benchmark"), "GLOBAL_BENCHMARK_REGISTRY", ()
    )
    matched = False
    for cls in sorted({*GLOBAL_BENCHMARK_REGISTRY, *tensorflows}, key=_full_name):
        methods = [
            name
            for name in dir(cls)
            if name.startswith("benchmark")
            and callable(getattr(cls, name))
            and pattern.search(f"{_full_name(cls)}.{name}")
        ]
        if methods:
            matched = True
            instance = cls()
            for name in methods:
                getattr(instance, name)()
    if not matched:
        raise ValueError(f"No benchmarks matched the pattern: '{regex}'")


def _full_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__name__}"
