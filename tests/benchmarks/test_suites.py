"""The bundled suites in benchmarks/suites."""

import itertools
import re
import runpy
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from asv_adapter.api import read_results
from asv_adapter.guest.api.benchmark import GLOBAL_BENCHMARK_REGISTRY

SUITES = Path(__file__).parents[2] / "benchmarks" / "suites"


def load(name):
    before = set(GLOBAL_BENCHMARK_REGISTRY)
    suite = types.SimpleNamespace(**runpy.run_path(SUITES / f"{name}_benchmark.py"))
    GLOBAL_BENCHMARK_REGISTRY.intersection_update(before)
    return suite


@pytest.fixture(scope="module")
def parsing():
    return load("parse_example")


@pytest.fixture
def reports(monkeypatch):
    entries = []
    monkeypatch.setitem(sys.modules, "_asv_adapter_worker", types.SimpleNamespace(report=entries.append))
    return entries


def methods(cls):
    return [name for name in dir(cls) if name.startswith("benchmark")]


def test_the_matrix_is_whole(parsing):
    assert (len(methods(parsing.ProtobufBatch)), len(methods(parsing.ProtobufSingle))) == (90, 36)
    assert methods(parsing.TensorFlowBatch) == methods(parsing.ProtobufBatch)
    assert methods(parsing.TensorFlowSingle) == methods(parsing.ProtobufSingle)
    assert {
        "benchmark_parse__VarLenDenseString_512_1000_1",
        "benchmark_parse__SparseFloat_1_1_1000000",
    } < set(methods(parsing.ProtobufBatch))


def test_records_are_tensorflows_examples(parsing):
    example = tf.train.Example.FromString(parsing.make_record("String", ["feature_0"], 2))
    assert example.features.feature["feature_0"].bytes_list.value == [b"abcd1234" * 4 + b"!"] * 2


@pytest.mark.parametrize("kind", ["String", "Int64", "Float"])
@pytest.mark.parametrize("layout", ["Sparse", "Dense", "VarLenDense"])
def test_both_sides_parse_to_equal_values(parsing, layout, kind):
    names = ["feature_0", "feature_1", "feature_2"]
    fresh = map({"String": lambda n: b"%d\0" % n, "Int64": int, "Float": float}[kind], itertools.count(1))

    def record(lengths):
        example = tf.train.Example()
        for name, length in zip(names, lengths, strict=False):
            getattr(example.features.feature[name], parsing.TYPES[kind][0]).value.extend(
                itertools.islice(fresh, length)
            )
        return example.SerializeToString()

    standard = parsing.make_record(kind, names, 2)
    uneven = [record(lengths) for lengths in ([[2, 2, 2]] * 2 if layout == "Dense" else [[3, 1], [1, 0, 4]])]
    for serialized in (standard, [standard] * 4, uneven[0], uneven):
        problem = (serialized, layout, kind, names, 2)
        with parsing.tensorflow_session(*problem) as (session, _, tensors):
            expected = session.run(tensors)
        parsed = parsing.parse_with_protobuf(*problem)
        assert list(parsed) == names
        for name in names:
            for ours, theirs in zip(
                tf.nest.flatten(parsed[name]), tf.nest.flatten(expected[name]), strict=True
            ):
                np.testing.assert_array_equal(ours, theirs, strict=True)


def test_tensorflow_parses_on_every_run(parsing):
    records = [parsing.make_record("Float", ["a"], 1)] * 3
    with parsing.tensorflow_session(records, "Dense", "Float", ["a"], 1) as (session, op, _):
        session.run(op)
        trace = tf.compat.v1.RunMetadata()
        session.run(op, options=tf.compat.v1.RunOptions(trace_level="FULL_TRACE"), run_metadata=trace)
    labels = [node.timeline_label for device in trace.step_stats.dev_stats for node in device.node_stats]
    assert any("= ParseExampleV2(" in label for label in labels)


@pytest.mark.parametrize("side", ["Protobuf", "TensorFlow"])
@pytest.mark.parametrize(
    ("form", "name", "items"),
    [
        ("Batch", "ParseExample_SparseString_128_10_1", 1280),
        ("Single", "ParseSingleExample_VarLenDenseFloat_1_1_1000000", 10**6),
    ],
)
def test_a_case_reports_items_per_second(parsing, reports, side, form, name, items):
    getattr(getattr(parsing, side + form)(), "benchmark_parse__" + name.partition("_")[2])()
    (entry,) = reports
    assert entry["name"] == f"{side}{form}.BM_{name}"
    assert entry["metrics"] == [["items_per_second", items / entry["wall_time"], None, None]]


def test_both_pipelines_give_the_same_elements(reports):
    suite = load("dataset")
    ours = itertools.islice(suite.iterator_pipeline("filter_map_batch"), 3)
    theirs = suite.tf_data_pipeline("filter_map_batch").take(3).as_numpy_iterator()
    assert np.array_equal(list(ours), list(theirs))
    shuffled = list(itertools.islice(suite.iterator_pipeline("shuffle"), 2000))
    assert len(set(shuffled)) == 2000
    assert shuffled != sorted(shuffled)
    suite.TfData().benchmark_pipeline__batch()
    assert [entry["name"] for entry in reports] == ["TfData.batch.eager", "TfData.batch.graph"]


@pytest.mark.parametrize(
    ("name", "regex", "count"),
    [
        ("parse_example", "Protobuf.*Int64_1_10_1$", 6),
        ("dataset", "Iterators", 5),
        ("adapter", "Api|help|pb", 4),
    ],
)
def test_a_suite_runs_directly_and_imports_no_tensorflow(name, regex, count):
    argv = [
        sys.executable,
        "-X",
        "importtime",
        SUITES / f"{name}_benchmark.py",
        f"--benchmark_filter={regex}",
    ]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr[-2000:]
    assert len(re.findall(r"^  wall_time: ", done.stdout, re.MULTILINE)) == count
    assert not re.search(r"\| +tensorflow$", done.stderr, re.MULTILINE)


def test_the_suites_run_under_the_adapter(project):
    project.commit({f"suites/{path.name}": path.read_text() for path in SUITES.glob("*.py")})
    project.adapter("init", "suites/*_benchmark.py", "--python", "same")
    selection = ["ProtobufSingle.*__DenseInt64_1_10_1$", "Iterators.*__map$", r"Api\.benchmark_report"]
    project.adapter("run", "--samples", "1", *(f"--bench={regex}" for regex in selection))
    (result,) = read_results(project.results_dir)
    parsing = "ProtobufSingle.BM_ParseSingleExample_DenseInt64_1_10_1"
    assert {entry.name for run in result.runs for entry in run.executions[0].entries} == {
        "Api.benchmark_report",
        "Iterators.map.eager",
        parsing,
    }
    measured = [(m.series.unit, m.series.direction) for m in result.measurements if m.value]
    assert sorted(measured) == [("items/s", "higher")] + [("seconds", "lower")] * 3
