"""The guest's traces of `run_op_benchmark`, with real Sessions."""

import pstats

import numpy
import pytest

import asv_adapter
from asv_adapter.guest.profiling import run_profiled
from asv_adapter.profile.recording import read_recording
from tests.profile.graphs import tf


@pytest.mark.parametrize("base", [tf.test.Benchmark, asv_adapter.Benchmark])
def test_each_call_is_traced_with_its_own_shapes_and_no_extra_step(base, tmp_path):
    counted = []

    class Suite(base):
        def benchmark_products(self):
            with tf.Graph().as_default(), tf.Session() as session:
                steps = tf.Variable(0, name="steps", use_resource=False)
                x = tf.placeholder(tf.float32, [None, 10], name="x")
                targets = [tf.matmul(x, x, transpose_b=True, name="product"), steps.assign_add(1)]
                session.run(steps.initializer)
                self.run_op_benchmark(session, targets, {x: numpy.ones([2, 10])}, 1, 20, name="small")
                self.run_op_benchmark(
                    sess=session, op_or_tensor=targets, feed_dict={x: numpy.ones([3, 10])}, min_iters=2
                )
                counted.append(session.run(steps))

    original = tf.test.Benchmark.run_op_benchmark
    Suite().benchmark_products()
    run_profiled(Suite().benchmark_products, str(tmp_path))
    assert counted == [27, 27]
    assert tf.test.Benchmark.run_op_benchmark is original

    recording = read_recording(tmp_path)
    assert [(call.entry_name, call.trace.step_count) for call in recording.calls] == [
        ("Suite.small", 7),
        ("Suite.benchmark_products", 3),
    ]
    nodes = recording.profile().nodes
    assert nodes["small/product"].cost(-1).float_ops == 2 * 2 * 2 * 10
    assert nodes["benchmark_products/product"].cost(-1).float_ops == 2 * 3 * 3 * 10
    assert "_trainable_variables" in nodes["small/steps"].types

    stats = pstats.Stats(str(tmp_path / "functions.pstats")).stats
    assert not [function for function in stats if "asv_adapter" in function[0] or "report_b" in function[2]]
    assert "inspect.getsourcefile" not in recording.functions
    assert recording.functions["tensorflow.python.client.session.BaseSession.run"].calls == 27 + 2
