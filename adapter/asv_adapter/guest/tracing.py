"""Takes TensorFlow traces of whatever a method passes to `run_op_benchmark`.

TensorFlow discards the RunMetadata of its own traced run, so more steps are run after the timed ones.
"""

from __future__ import annotations

import functools
import importlib.util
import inspect
import os
import sys
import time
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from typing import Any, NamedTuple

BENCHMARK_MODULE = "tensorflow.python.platform.benchmark"
TRACE_PREFIX = "trace-"
NAME_FILE, GRAPH_FILE, OP_LOG_FILE, STEP_PREFIX = "name.txt", "graph.pb", "op_log.pb", "run_meta-"
MOST_STEPS = 7
PATIENCE_S = 2.0


class Trace(NamedTuple):
    name: str
    graph_def: Any
    trainable: list[Any]
    steps: list[Any]


class Tracer:
    """While entered, wraps `run_op_benchmark`: at once, or when the method imports TensorFlow."""

    def __init__(self) -> None:
        self._traces: list[Trace] = []
        self._wrapped: tuple[Any, Any] | None = None

    def __enter__(self) -> Tracer:
        if BENCHMARK_MODULE in sys.modules:
            self._wrap(sys.modules[BENCHMARK_MODULE])
        else:
            sys.meta_path.insert(0, self)
        return self

    def __exit__(self, *error: object) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)
        if self._wrapped:
            owner, original = self._wrapped
            owner.run_op_benchmark = original

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != BENCHMARK_MODULE:
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        if spec is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_wrap(module: Any) -> None:
                execute(module)
                self._wrap(module)

            loader.exec_module = execute_and_wrap
        return spec

    def _wrap(self, module: Any) -> None:
        original = module.TensorFlowBenchmark.run_op_benchmark

        @functools.wraps(original)
        def run_op_benchmark(*args: Any, **kwargs: Any) -> Any:
            values = original(*args, **kwargs)
            self.take_steps(original, args, kwargs)
            return values

        self._wrapped = (module.TensorFlowBenchmark, original)
        module.TensorFlowBenchmark.run_op_benchmark = run_op_benchmark

    def take_steps(self, function: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> None:
        from tensorflow.core.protobuf import config_pb2

        given = inspect.signature(function).bind(*args, **kwargs).arguments
        session, steps = given["sess"], list[Any]()
        options = config_pb2.RunOptions(trace_level=config_pb2.RunOptions.FULL_TRACE)
        deadline = time.monotonic() + PATIENCE_S
        try:
            graph_def = session.graph.as_graph_def(add_shapes=True)
            while len(steps) < MOST_STEPS and time.monotonic() < deadline:
                step = config_pb2.RunMetadata()
                session.run(
                    given["op_or_tensor"],
                    feed_dict=given.get("feed_dict"),
                    options=options,
                    run_metadata=step,
                )
                steps.append(step)
        except Exception as error:
            # An input that holds just enough for the timed runs is no fault of the benchmark.
            print(f"Tracing stopped after {len(steps)} steps: {type(error).__name__}", file=sys.stderr)
        if steps:
            trainable = session.graph.get_collection("trainable_variables")
            self._traces.append(Trace(str(given.get("name") or ""), graph_def, trainable, steps))

    def write(self, folder: str) -> None:
        for index, trace in enumerate(self._traces):
            files = {
                NAME_FILE: trace.name.encode(errors="replace"),
                GRAPH_FILE: trace.graph_def.SerializeToString(),
                OP_LOG_FILE: _op_log(trace).SerializeToString(),
                **{f"{STEP_PREFIX}{n}.pb": step.SerializeToString() for n, step in enumerate(trace.steps)},
            }
            target = os.path.join(folder, f"{TRACE_PREFIX}{index:05}")
            os.makedirs(target, exist_ok=True)
            for name, content in files.items():
                with open(os.path.join(target, name), "wb") as file:
                    file.write(content)


def _op_log(trace: Trace) -> Any:
    from tensorflow.python.framework import importer, ops
    from tensorflow.python.profiler import tfprof_logger

    # The logger fixes unknown shapes to the traced ones, and calls may share a graph, so it gets a copy.
    with ops.Graph().as_default() as graph:
        importer.import_graph_def(trace.graph_def, name="")
        graph.get_collection_ref("trainable_variables").extend(trace.trainable)
        return tfprof_logger.merge_default_with_oplog(graph, run_meta=trace.steps[0], add_trace=False)
