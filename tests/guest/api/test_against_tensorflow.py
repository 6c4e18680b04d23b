"""The same benchmark, written on TensorFlow's classes and on ours, must behave the same."""

import contextlib
import decimal
import fractions
import functools
import inspect
import io
import json
import os
import tempfile
import threading
import types
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from hypothesis import given
from hypothesis import strategies as st
from tensorflow.core.util.test_log_pb2 import BenchmarkEntries
from tensorflow.python.data.benchmarks import benchmark_base
from tensorflow.python.platform import benchmark as tf_benchmark

import asv_adapter
from asv_adapter.guest.api import benchmark, callables, datasets

OURS = types.SimpleNamespace(**vars(asv_adapter), registry=benchmark.GLOBAL_BENCHMARK_REGISTRY)
THEIRS = types.SimpleNamespace(
    Benchmark=tf.test.Benchmark,
    ParameterizedBenchmark=tf_benchmark.ParameterizedBenchmark,
    DatasetBenchmarkBase=benchmark_base.DatasetBenchmarkBase,
    benchmark_config=tf.test.benchmark_config,
    registry=tf_benchmark.GLOBAL_BENCHMARK_REGISTRY,
)


def observe(scenario, api):
    """What a scenario prints, and what it returns or the type of what it raises."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            outcome = scenario(api)
        except Exception as error:
            outcome = type(error)
    return printed.getvalue(), outcome


def agreed(scenario):
    ours = observe(scenario, OURS)
    assert ours == observe(scenario, THEIRS)
    return ours


def parse(printed):
    return text_format.Parse(printed, BenchmarkEntries())


def names(scenario):
    return [entry.name for entry in parse(agreed(scenario)[0]).entry]


def named(api):
    return type("Suite", (api.Benchmark,), {})()


numbers = st.floats() | st.integers(-(2**70), 2**70) | st.booleans() | st.floats(width=32).map(np.float32)
metrics = st.fixed_dictionaries(
    {"name": st.text(), "value": numbers}, optional={"min_value": numbers, "max_value": numbers}
)


def reports_with(max_extras):
    return st.fixed_dictionaries(
        {},
        optional={
            "iters": st.integers(-(2**63), 2**63 - 1),
            "cpu_time": numbers,
            "wall_time": numbers,
            "throughput": numbers,
            "extras": st.dictionaries(st.text(), numbers | st.text() | st.none(), max_size=max_extras),
            "metrics": st.lists(metrics, max_size=3),
        },
    )


# protobuf writes a map in no fixed order, so exact comparisons have one extra at most.
@given(reports_with(max_extras=1), st.text(max_size=300))
def test_printed_text_is_identical(arguments, name):
    printed, outcome = agreed(lambda api: named(api).report_benchmark(name=name, **arguments))
    assert outcome is None
    assert printed.startswith('entry {\n  name: "Suite.')


@given(reports_with(max_extras=5), st.text("ab/ |é(", max_size=20))
def test_report_files_hold_the_same_message(arguments, name):
    def scenario(api):
        with (
            tempfile.TemporaryDirectory() as folder,
            mock.patch.dict(os.environ, TEST_REPORT_FILE_PREFIX=f"{folder}/run_"),
        ):
            named(api).report_benchmark(name=name, **arguments)
            (path,) = Path(folder).iterdir()
            message = BenchmarkEntries.FromString(path.read_bytes())
            return path.name, path.stat().st_size, message.SerializeToString(deterministic=True)

    printed, (file_name, *_) = agreed(scenario)
    assert printed == ""
    assert file_name.startswith("run_Suite.")


ODD_VALUES = [
    *(None, True, 1.0, -0.0, "1", b"1", b"\xff", "\ud800", 2**63, -(2**63), 10**400, 1j, [1], (), {}),
    *(np.bool_(1), np.float32(0.1), np.int64(3), np.str_("a"), np.array(2), np.array(2.5), np.array([2.5])),
    *(decimal.Decimal("1.5"), fractions.Fraction(1, 3), np.timedelta64(1, "s")),
]
PLACES = {
    **{field: lambda value, field=field: {field: value} for field in ("iters", "wall_time", "name")},
    "extras": lambda value: {"extras": value},
    "extra": lambda value: {"extras": {"key": value}},
    "metrics": lambda value: {"metrics": value},
    "metric": lambda value: {"metrics": [value]},
    "metric name": lambda value: {"metrics": [{"name": value, "value": 1}]},
    "metric value": lambda value: {"metrics": [{"name": "m", "value": value}]},
    "metric bound": lambda value: {"metrics": [{"name": "m", "value": 1, "max_value": value}]},
}


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_odd_values_are_coerced_or_refused_alike(place):
    outcomes = {
        agreed(lambda api, value=value: named(api).report_benchmark(**place(value)))[1]
        for value in ODD_VALUES
    }
    assert outcomes - {None}


@pytest.mark.parametrize(
    "arguments", [{"metrics": [{"name": "m"}]}, {"metrics": [{"value": 1}]}, {"extras": {1: 2}}]
)
def test_malformed_reports_raise_type_errors(arguments):
    assert agreed(lambda api: named(api).report_benchmark(**arguments)) == ("", TypeError)


def test_a_report_file_is_never_replaced(tmp_path, monkeypatch):
    def scenario(api):
        monkeypatch.setenv("TEST_REPORT_FILE_PREFIX", f"{tmp_path}/{id(api)}")
        for seconds in (1, 2):
            named(api).report_benchmark(name="x", wall_time=seconds)

    assert agreed(scenario) == ("", OSError)
    kept = [BenchmarkEntries.FromString(path.read_bytes()) for path in tmp_path.iterdir()]
    assert [message.entry[0].wall_time for message in kept] == [1, 1]


def test_entries_are_named_after_the_outermost_benchmark_frame():
    def decorate(method):
        @functools.wraps(method)
        def wrapper(self):
            method(self)

        return wrapper

    def scenario(api):
        class Inner(api.Benchmark):
            def helper(self):
                self.report_benchmark()

        class Outer(Inner):
            def benchmark_helper(self):
                self.helper()

            def benchmark_other_object(self):
                Inner().helper()

            def benchmark_name(self):
                self.report_benchmark(name=self._get_name() + "/x")

            def benchmark_closure(self):
                (lambda: self.helper())()

            def benchmark_no_self(this):
                this.helper()

            @decorate
            def benchmark_decorated(self):
                self.helper()

            def benchmark_thread(self):
                def work():
                    self.helper()

                thread = threading.Thread(target=work)
                thread.start()
                thread.join()

        for name in vars(Outer):
            if name.startswith("benchmark"):
                getattr(Outer(), name)()
        exec("self.helper()", {"self": Outer()})

    assert names(scenario) == [
        "Outer.benchmark_helper",
        "Outer.benchmark_other_object",
        "Outer.Outer.benchmark_name/x",
        "Outer.benchmark_closure",
        "Outer.helper",
        "Outer.wrapper",
        "Outer.work",
        "Outer.<module>",
    ]


def test_concrete_subclasses_are_registered():
    def scenario(api):
        class Plain(api.Benchmark):
            pass

        class Child(Plain):
            pass

        class Abstract(api.Benchmark):
            @classmethod
            def is_abstract(cls):
                return True

        os.environ["TF_OVERRIDE_GLOBAL_THREADPOOL"] = "0"
        Plain()
        found = [cls in api.registry for cls in (api.Benchmark, Plain, Child, Abstract)]
        return found, os.environ["TF_OVERRIDE_GLOBAL_THREADPOOL"]

    assert agreed(scenario)[1] == ([False, True, True, False], "1")


def test_parameterized_cases():
    def scenario(api):
        class Cases(api.Benchmark, metaclass=api.ParameterizedBenchmark):
            _benchmark_parameters = (("small", 1, "a"), ["x/y (2)", 2, "b"])

            def benchmark_f(self, count, label):
                self.report_benchmark(iters=count, extras={"label": label})

        methods = [name for name in dir(Cases) if name.startswith("benchmark")]
        for name in methods:
            getattr(Cases(), name)()
        closure = inspect.getclosurevars(Cases.benchmark_f__small).nonlocals
        return methods, closure["original_benchmark"].__name__, closure["params"]

    assert names(scenario) == ["Cases.benchmark_f__small", "Cases.benchmark_f__x/y (2)"]


@pytest.mark.parametrize(
    ("attributes", "error"),
    [
        ({"_benchmark_parameters": [("a",), ("a",)]}, Exception),
        ({"_benchmark_parameters": [(1,)]}, TypeError),
        ({}, KeyError),
    ],
)
def test_bad_cases(attributes, error):
    def scenario(api):
        api.ParameterizedBenchmark("Cases", (api.Benchmark,), {"benchmark_f": print, **attributes})

    assert agreed(scenario)[1] is error


@pytest.mark.parametrize(
    "method",
    [
        "Benchmark.report_benchmark",
        "Benchmark.run_op_benchmark",
        "DatasetBenchmarkBase.run_op_benchmark",
        "DatasetBenchmarkBase.run_benchmark",
        "DatasetBenchmarkBase.run_and_report_benchmark",
    ],
)
def test_signatures(method):
    def parameters(api):
        found = inspect.signature(functools.reduce(getattr, method.split("."), api)).parameters
        return [(p.name, None if p.default is p.empty else p.default) for p in found.values()]

    assert parameters(OURS) == parameters(THEIRS)


@contextlib.contextmanager
def ticking(module, clock):
    """Give a module a clock whose intervals last 1, 5, 9... seconds."""
    ticks = (float(n * n) for n in range(1000))
    with mock.patch.object(module, "time", types.SimpleNamespace(**{clock: lambda: next(ticks)})):
        yield


def test_run_op_benchmark_with_a_session():
    def scenario(api):
        with tf.Graph().as_default(), tf.compat.v1.Session(config=api.benchmark_config()) as session:
            x = tf.compat.v1.placeholder(tf.float32, [8])
            suite = named(api)
            with ticking(tf_benchmark, "time"):
                values = suite.run_op_benchmark(
                    session, x * 2, {x: [1] * 8}, min_iters=3, store_trace=True, name="twice", mbs=10
                )
            assert json.loads(values["extras"].pop("full_trace_chrome_format"))["traceEvents"]
            return values, suite.evaluate(tf.constant(3) + 4), api.benchmark_config()

    (printed, ours), (expected, theirs) = observe(scenario, OURS), observe(scenario, THEIRS)
    assert ours == theirs
    assert parse(printed) == parse(expected)
    (entry,) = parse(printed).entry
    assert (entry.name, entry.iters, entry.wall_time, entry.throughput) == ("Suite.twice", 3, 5, 2)
    assert any(key.startswith("allocator_maximum_num_bytes_") for key in entry.extras)
    assert ours[1] == 7


@pytest.mark.parametrize("min_iters", [1, 4, 5])
def test_a_callable_gets_the_statistics_of_a_session(min_iters):
    options = {"burn_iters": 3, "min_iters": min_iters, "store_memory_usage": False, "name": "n", "mbs": 7}
    session, function = mock.Mock(), mock.Mock()
    with ticking(tf_benchmark, "time"), ticking(callables, "perf_counter"):
        theirs = observe(lambda api: named(api).run_op_benchmark(session, "op", **options), THEIRS)
        ours = observe(lambda api: named(api).run_op_benchmark(function, **options), OURS)
    assert ours[1].pop("extras") == pytest.approx(theirs[1].pop("extras"))
    assert ours == theirs
    assert function.call_count == session.run.call_count == 3 + min_iters


def dataset_report(api, dataset):
    suite = type("Suite", (api.DatasetBenchmarkBase,), {})()
    return suite.run_and_report_benchmark(dataset, 10, "range", iters=3, extras={"k": "v"})


@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_tf_data(mode):
    def scenario(api):
        with tf.Graph().as_default() if mode == "graph" else contextlib.nullcontext():
            with ticking(benchmark_base, "time"):
                per_element = dataset_report(api, tf.data.Dataset.range(10))
            with ticking(benchmark_base, "time"):
                op = tf.no_op() if mode == "graph" else tf.data.Dataset.range(1)
                return per_element, api.DatasetBenchmarkBase().run_op_benchmark(op, iters=2)

    (printed, ours), (expected, theirs) = observe(scenario, OURS), observe(scenario, THEIRS)
    assert ours == theirs == (0.5, 3)
    assert parse(printed) == parse(expected)
    assert parse(printed).entry[0].name == f"Suite.range.{mode}"


def test_an_iterable_is_reported_as_an_eager_dataset_is():
    with ticking(benchmark_base, "time"):
        expected, _ = observe(lambda api: dataset_report(api, tf.data.Dataset.range(10)), THEIRS)
    with mock.patch.object(datasets, "_consume", side_effect=[99, 1, 99, 5, 99, 9]):
        printed, seconds = observe(lambda api: dataset_report(api, range(10)), OURS)
    assert seconds == 0.5
    assert parse(printed) == parse(expected)
