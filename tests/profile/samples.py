"""Small TensorFlow files, made without TensorFlow."""

from asv_adapter.formats.descriptors import message_class

GRAPH = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
       attr { key: "_output_shapes" value { list { shape { dim { size: -1 } dim { size: 30 } } } } } }
node { name: "dense/kernel" op: "VariableV2"
       attr { key: "shape" value { shape { dim { size: 30 } dim { size: 40 } } } }
       attr { key: "_output_shapes" value { list { shape { dim { size: 30 } dim { size: 40 } } } } } }
node { name: "dense/MatMul" op: "MatMul" input: ["x", "dense/kernel"] device: "/cpu:0"
       attr { key: "limits" value { list { f: [-inf, 1e-3] s: "\\377" } } } }
versions { producer: 2129 }
"""
RUN_META = """
step_stats { dev_stats { device: "/job:localhost/replica:0/task:0/device:CPU:0"
  node_stats { node_name: "dense/kernel" all_start_micros: 5 op_end_rel_micros: 100
               memory_stats { persistent_memory_size: 4800 } }
  node_stats { node_name: "dense/MatMul" all_start_micros: 9 op_end_rel_micros: 1900 thread_id: 7
               memory { allocator_name: "cpu" total_bytes: 320 } }
} }
"""
OP_LOG = 'log_entries { name: "dense/MatMul" float_ops: 4800 } id_to_string { key: 0 value: "none" }'


def write_files(folder, graph=GRAPH, run_meta=RUN_META, op_log=OP_LOG):
    """Write the three files, and return the options that name them."""
    arguments = []
    for option, content in {"graph": graph, "run-meta": run_meta, "op-log": op_log}.items():
        path = folder / f"{option.replace('-', '_')}.pbtxt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        arguments += [f"--{option}", str(path)]
    return arguments


def chain(count):
    """A binary GraphDef and RunMetadata of `count` nodes: half in one scope, half with an op of their own."""
    graph = message_class("asv_adapter.profile.GraphDef")()
    trace = message_class("asv_adapter.profile.RunMetadata")()
    runs = trace.step_stats.dev_stats.add(device="/device:CPU:0").node_stats
    for n in range(count):
        name, op = (f"wide/n{n}", "Add") if n % 2 else (f"deep/s{n // 100}/t{n // 10}/n{n}", f"Op{n}")
        node = graph.node.add(name=name, op=op, input=[graph.node[-1].name] if n else [])
        node.attr["_output_shapes"].list.shape.add().dim.add(size=n)
        runs.add(node_name=name, all_start_micros=1, op_end_rel_micros=2).memory.add(total_bytes=8)
    return graph.SerializeToString(), trace.SerializeToString()
