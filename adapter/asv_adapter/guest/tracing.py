"""Takes TensorFlow traces of whatever a method passes to `run_op_benchmark`.

TensorFlow discards the RunMetadata of its own traced run. Steps of ours would use up a method's inputs
and swell its function profile, so the timed steps are traced instead: their times are not kept anyway.
"""

from __future__ import annotations

import functools
import importlib.util
import inspect
import os
import sys
from importlib.machinery import ModuleSpec
from typing import Any

BENCHMARK_MODULE = "tensorflow.python.platform.benchmark"
TRACE_PREFIX = "trace-"
NAME_FILE, GRAPH_FILE, OP_LOG_FILE, STEP_PREFIX = "name.txt", "graph.pb", "op_log.pb", "run_meta-"
MOST_STEPS = 7


class TracedSession:
    """Stands in for a Session, and traces the first steps after the burn-in."""

    def __init__(self, session: Any, burn_iters: int, entry_name: str) -> None:
        self.entry_name = entry_name
        self.graph = session.graph
        self.steps: list[Any] = []
        self.fed_shapes: dict[Any, Any] = {}
        self._session = session
        self._burn_iters = burn_iters

    def run(self, fetches: Any, **keywords: Any) -> Any:
        self._burn_iters -= 1
        if self._burn_iters < 0 and len(self.steps) < MOST_STEPS:
            protos = sys.modules["tensorflow.core.protobuf.config_pb2"]
            keywords.setdefault("options", protos.RunOptions(trace_level=protos.RunOptions.FULL_TRACE))
            self.steps.append(keywords.setdefault("run_metadata", protos.RunMetadata()))
            feeds = keywords.get("feed_dict") or {}
            self.fed_shapes = {key: value.shape for key, value in feeds.items() if hasattr(value, "shape")}
        return self._session.run(fetches, **keywords)


class Tracer:
    """While entered, wraps `run_op_benchmark`: at once, or when the method imports TensorFlow."""

    def __init__(self) -> None:
        self._traces: list[TracedSession] = []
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
            call = self.prepare_call(original, args, kwargs)
            return original(*call.args, **call.kwargs)

        self._wrapped = (module.TensorFlowBenchmark, original)
        module.TensorFlowBenchmark.run_op_benchmark = run_op_benchmark

    def prepare_call(self, function: Any, args: Any, kwargs: Any) -> inspect.BoundArguments:
        call = inspect.signature(function).bind(*args, **kwargs)
        call.apply_defaults()
        given = call.arguments
        if hasattr(given["sess"], "graph"):
            name = given["self"]._get_name(overwrite_name=given["name"])
            given["sess"] = TracedSession(given["sess"], given["burn_iters"], name)
            self._traces.append(given["sess"])
        return call

    def write(self, folder: str) -> None:
        for index, trace in enumerate(self._traces):
            # A step that raised, or that ran no op, has no statistics.
            steps = [
                step for step in trace.steps if any(device.node_stats for device in step.step_stats.dev_stats)
            ]
            if not steps:
                continue
            graph_def = trace.graph.as_graph_def(add_shapes=True)
            files = {
                NAME_FILE: trace.entry_name.encode(errors="replace"),
                GRAPH_FILE: graph_def.SerializeToString(),
                **{f"{STEP_PREFIX}{n}.pb": step.SerializeToString() for n, step in enumerate(steps)},
            }
            try:
                files[OP_LOG_FILE] = _op_log(trace, graph_def, steps[0]).SerializeToString()
            except Exception as error:
                # Any op may register its own counting code. The times are worth having without it.
                print(f"TensorFlow could not count float_ops: {error}", file=sys.stderr)
            target = os.path.join(folder, f"{TRACE_PREFIX}{index:05}")
            os.makedirs(target, exist_ok=True)
            for name, content in files.items():
                with open(os.path.join(target, name), "wb") as file:
                    file.write(content)


def _op_log(trace: TracedSession, graph_def: Any, step: Any) -> Any:
    from tensorflow.python.framework import importer, ops
    from tensorflow.python.profiler import tfprof_logger

    # The logger fixes unknown shapes to the traced ones, and calls may share a graph, so it gets a copy.
    with ops.Graph().as_default() as graph:
        importer.import_graph_def(graph_def, name="")
        graph.get_collection_ref("trainable_variables").extend(
            trace.graph.get_collection("trainable_variables")
        )
        for fed, shape in trace.fed_shapes.items():  # A trace does not mention placeholders.
            graph.get_tensor_by_name(trace.graph.as_graph_element(fed).name).set_shape(shape)
        return tfprof_logger.merge_default_with_oplog(graph, run_meta=step, add_trace=False)
