"""History, bisection and export for TensorFlow-style benchmarks, on asv."""

# Suites import this module inside measured environments: Python 3.9 and up, with no packages.
from .guest.api.benchmark import Benchmark, ParameterizedBenchmark, benchmark_config
from .guest.api.datasets import DatasetBenchmarkBase
from .guest.api.running import main

__all__ = ["Benchmark", "DatasetBenchmarkBase", "ParameterizedBenchmark", "benchmark_config", "main"]
