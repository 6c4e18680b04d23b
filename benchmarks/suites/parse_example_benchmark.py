"""Parsing tf.Example records: the 126 cases of TensorFlow's C++ ParseExample benchmarks.

A case is `<layout><type>_<batch size>_<keys>_<values per key>`. The cases run on protobuf and numpy,
and again on TensorFlow's ops where it is installed:

    python parse_example_benchmark.py --benchmark_filter='Protobuf.*DenseFloat_1_10_1$'
"""

import contextlib
import importlib.util
import statistics
import time

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

import asv_adapter

MIN_SECONDS = 0.1

LAYOUTS = ("Sparse", "Dense", "VarLenDense")
# Each type's field in a Feature, numpy dtype, filler and padding.
TYPES = {
    "String": ("bytes_list", object, b"abcd1234" * 4 + b"!", b""),
    "Int64": ("int64_list", np.int64, 1729, 0),
    "Float": ("float_list", np.float32, 1.729, 0.0),
}

SCHEMA = """
name: "example.proto" package: "bench" syntax: "proto3"
message_type { name: "Bytes" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_BYTES } }
message_type { name: "Floats" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_FLOAT } }
message_type { name: "Int64s" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_INT64 } }
message_type {
  name: "Feature"
  oneof_decl { name: "kind" }
  field { name: "bytes_list" number: 1 type_name: "Bytes" oneof_index: 0 }
  field { name: "float_list" number: 2 type_name: "Floats" oneof_index: 0 }
  field { name: "int64_list" number: 3 type_name: "Int64s" oneof_index: 0 }
}
message_type {
  name: "Features"
  field { name: "feature" number: 1 label: LABEL_REPEATED type_name: "FeatureEntry" }
  nested_type {
    name: "FeatureEntry"
    options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING }
    field { name: "value" number: 2 type_name: "Feature" }
  }
}
message_type { name: "Example" field { name: "features" number: 1 type_name: "Features" } }
"""
# A private pool cannot clash with TensorFlow's own Example.
POOL = descriptor_pool.DescriptorPool()
POOL.Add(text_format.Parse(SCHEMA, descriptor_pb2.FileDescriptorProto()))
Example = message_factory.GetMessageClass(POOL.FindMessageTypeByName("bench.Example"))


def cases(batch_sizes):
    shapes = [(batch, keys, 1) for batch in batch_sizes for keys in (10, 100, 1000)] + [(1, 1, 1_000_000)]
    return [
        (f"{layout}{kind}_{batch}_{keys}_{size}", layout, kind, batch, keys, size)
        for layout in LAYOUTS
        for kind in TYPES
        for batch, keys, size in shapes
    ]


def make_record(kind, names, size):
    field, _, filler, _ = TYPES[kind]
    example = Example()
    for name in names:
        getattr(example.features.feature[name], field).value.extend([filler] * size)
    return example.SerializeToString()


def parse_with_protobuf(serialized, layout, kind, names, size):
    """What `tf.io.parse_example` gives for a list of records, or `parse_single_example` for one."""
    field, dtype, _, padding = TYPES[kind]
    single = isinstance(serialized, bytes)
    records = [
        Example.FromString(record).features.feature for record in ([serialized] if single else serialized)
    ]
    parsed = {}
    for name in names:
        rows = [np.asarray(getattr(record[name], field).value, dtype) for record in records]
        values = np.concatenate(rows)
        lengths = np.array([len(row) for row in rows])
        if layout == "Dense":
            if (lengths != size).any():
                raise ValueError(f"{name} must have {size} values in each record")
            dense = values.reshape(len(rows), size)
        else:
            present = np.arange(lengths.max()) < lengths[:, None]
            if layout == "Sparse":
                present = present[0] if single else present
                parsed[name] = (np.argwhere(present), values, np.array(present.shape))
                continue
            dense = np.full(present.shape, padding, dtype)
            dense[present] = values
        parsed[name] = dense[0] if single else dense
    return parsed


@contextlib.contextmanager
def protobuf_parser(*problem):
    yield lambda: parse_with_protobuf(*problem)


@contextlib.contextmanager
def tensorflow_session(serialized, layout, kind, names, size):
    """Yield a Session, its parsing op, and the parsed tensors."""
    import tensorflow as tf  # Not at the top: the protobuf cases would wait seconds for it.

    dtype = {"String": tf.string, "Int64": tf.int64, "Float": tf.float32}[kind]
    feature = {
        "Sparse": tf.io.VarLenFeature(dtype),
        "Dense": tf.io.FixedLenFeature([size], dtype),
        "VarLenDense": tf.io.FixedLenSequenceFeature([], dtype, allow_missing=True),
    }[layout]
    parse = tf.io.parse_single_example if isinstance(serialized, bytes) else tf.io.parse_example
    config = asv_adapter.benchmark_config()
    # The input is a constant, so an optimizer could parse it once and for all.
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    with tf.Graph().as_default() as graph, tf.compat.v1.Session(config=config) as session:
        tensors = parse(tf.constant(serialized), dict.fromkeys(names, feature))
        (op,) = (op for op in graph.get_operations() if op.type.startswith("Parse"))
        yield session, op, tensors


@contextlib.contextmanager
def tensorflow_parser(*problem):
    with tensorflow_session(*problem) as (session, op, _):
        yield session.make_callable(op)  # Fetching the tensors would time their conversion to numpy.


def measure(benchmark, parser, function, layout, kind, batch, keys, size):
    names = [f"feature_{index}" for index in range(keys)]
    record = make_record(kind, names, size)
    serialized = record if function == "ParseSingleExample" else [record] * batch
    seconds = []
    with parser(serialized, layout, kind, names, size) as parse:
        parse()
        deadline = time.perf_counter() + MIN_SECONDS
        while not seconds or time.perf_counter() < deadline:
            start = time.perf_counter()
            parse()
            seconds.append(time.perf_counter() - start)
    median = statistics.median(seconds)
    benchmark.report_benchmark(
        name=f"BM_{function}_{layout}{kind}_{batch}_{keys}_{size}",
        iters=len(seconds),
        wall_time=median,
        metrics=[{"name": "items_per_second", "value": batch * keys * size / median}],
    )


class ProtobufBatch(asv_adapter.Benchmark, metaclass=asv_adapter.ParameterizedBenchmark):
    _benchmark_parameters = cases([1, 128, 512])

    def benchmark_parse(self, *case):
        measure(self, protobuf_parser, "ParseExample", *case)


class ProtobufSingle(asv_adapter.Benchmark, metaclass=asv_adapter.ParameterizedBenchmark):
    _benchmark_parameters = cases([1])

    def benchmark_parse(self, *case):
        measure(self, protobuf_parser, "ParseSingleExample", *case)


if importlib.util.find_spec("tensorflow"):

    class TensorFlowBatch(asv_adapter.Benchmark, metaclass=asv_adapter.ParameterizedBenchmark):
        _benchmark_parameters = cases([1, 128, 512])

        def benchmark_parse(self, *case):
            measure(self, tensorflow_parser, "ParseExample", *case)

    class TensorFlowSingle(asv_adapter.Benchmark, metaclass=asv_adapter.ParameterizedBenchmark):
        _benchmark_parameters = cases([1])

        def benchmark_parse(self, *case):
            measure(self, tensorflow_parser, "ParseSingleExample", *case)


if __name__ == "__main__":
    asv_adapter.main()
