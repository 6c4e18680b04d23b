"""Real TensorFlow graphs with their traces, and TensorFlow's profiler over them as the oracle."""

import random
from contextlib import contextmanager

import numpy
import tensorflow

from asv_adapter.profile.graphs import load_trace

tf = tensorflow.compat.v1
CPU = "/job:localhost/replica:0/task:0/device:CPU:0"
GPU = "/job:localhost/replica:0/task:0/device:GPU:0"


def variable(name, shape):
    return tf.get_variable(name, shape, initializer=tf.ones_initializer(), use_resource=False)


def convolutions():
    x = images = tf.placeholder(tf.float32, [2, 6, 6, 3], name="x")
    for name, kernel in (("conv2d", [3, 3, 3, 5]), ("conv2d_1", [3, 3, 5, 5])):
        with tf.variable_scope(name):
            x = tf.nn.conv2d(x, variable("kernel", kernel), strides=1, padding="SAME")
            x = tf.nn.bias_add(x, variable("bias", kernel[-1:]))
    return x, {images: numpy.ones(images.shape)}


def training():
    x = batch = tf.placeholder(tf.float32, [None, 700], name="input/batch")
    for name, shape in (("tower/dense", [700, 1500]), ("tower/dense_1", [1500, 8]), ("head", [8, 1])):
        with tf.variable_scope(name):
            x = tf.tanh(x @ variable("weights", shape) + variable("scale", []))
    return tf.train.MomentumOptimizer(0.1, 0.9).minimize(tf.reduce_mean(x)), {batch: numpy.ones([4, 700])}


def loop():
    anything = tf.placeholder(tf.float32, name="anything")
    left, right = tf.split(variable("state/both", [4, 8]), 2, axis=1)
    tf.disable_control_flow_v2()  # So that the body's nodes are in the graph, and run several times.
    try:
        _, product = tf.while_loop(lambda i, _: i < 5, lambda i, x: (i + 1, x @ right), (0, left))
    finally:
        tf.enable_control_flow_v2()
    return product * anything, {anything: 2.0}


def traced(model, steps=1):
    """The model's graph, and the RunMetadata of real runs."""
    with tf.Graph().as_default() as graph, tf.Session() as session:
        target, feed = model()
        session.run(tf.global_variables_initializer())
        traces = [tf.RunMetadata() for _ in range(steps)]
        for trace in traces:
            options = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE)
            session.run(target, feed, options=options, run_metadata=trace)
    return graph, traces


def accelerated(model, steps):
    """The model's graph, and made-up RunMetadata of a GPU in which each step leaves out other nodes."""
    chance = random.Random(5)
    with tf.Graph().as_default() as graph:
        model()
    names = [op.name for op in graph.get_operations()] + [
        "_SOURCE",
        "RecvTensor",
        "MEMCPYHtoD",
        "extra/_send",
    ]
    homes = {name: chance.choice([CPU, GPU, GPU]) for name in names}
    traces = [tf.RunMetadata() for _ in range(steps)]
    for trace in traces:
        devices = ["/device:GPU:0/stream:all", "/device:GPU:0/stream:7", "/device:GPU:0/memcpy", GPU, CPU]
        stats = {device: trace.step_stats.dev_stats.add(device=device).node_stats for device in devices}
        for name in chance.sample(names, len(names) * 2 // 3):
            strays = [CPU, GPU] if chance.random() < 0.05 else []
            for device in (devices[:4] if homes[name] == GPU else [CPU]) * chance.choice([1, 1, 3]) + strays:
                _make_up(
                    stats[device].add(node_name=f"{name}:Kernel" if "stream" in device else name), chance
                )
    return graph, traces


def _make_up(run, chance):
    def amount():
        return chance.randrange(10 ** chance.randrange(8))

    run.all_start_micros = 0 if chance.random() < 0.02 else 1 + amount()
    run.op_end_rel_micros = amount()
    run.memory_stats.temp_memory_size, run.memory_stats.persistent_memory_size = amount(), amount()
    for slot in range(0 if ":" in run.node_name else chance.randrange(3)):
        run.memory.add(total_bytes=amount(), peak_bytes=amount(), live_bytes=amount())
        allocation = run.output.add(slot=slot).tensor_description.allocation_description
        allocation.requested_bytes, allocation.allocated_bytes = amount(), amount()


def without_kernel_names(traces):
    """tfprof ignores them, and without them no fusion is corrected."""
    for trace in traces:
        for device in trace.step_stats.dev_stats:
            for run in device.node_stats:
                run.ClearField("timeline_label")
    return traces


@contextmanager
def both_profilers(graph, traces, folder, save=lambda message: message.SerializeToString()):
    """Yield our profile of the saved files, and a function that asks TensorFlow's profiler."""
    (folder / "graph").write_bytes(save(graph.as_graph_def(add_shapes=True)))
    oracle = tf.profiler.Profiler(graph)
    steps = [folder / f"step{step}" for step in range(len(traces))]
    for step, trace in enumerate(traces):
        steps[step].write_bytes(save(trace))
        oracle.add_step(step, trace)
    tf.profiler.write_op_log(graph, str(folder), add_trace=False)
    log = folder / "tfprof_log"
    log.write_bytes(save(tf.profiler.OpLogProto.FromString(log.read_bytes())))

    def ask(view, options):
        defaults = {f"{kind}_regexes": [".*"] for kind in ("account_type", "start_name", "show_name")}
        show = oracle.profile_name_scope if view == "scope" else oracle.profile_operations
        show({**defaults, "output": f"file:outfile={folder / 'text'}", **options})
        return None if "output" in options else (folder / "text").read_text().split("Profile:\n", 1)[1]

    try:
        yield load_trace(folder / "graph", steps, log), ask
    finally:
        oracle = None  # TensorFlow allows one profiler at a time.
