"""The profile views: a cold start against TensorFlow's profiler, and growth up to 100,000 nodes."""

import sys
from collections.abc import Iterator
from pathlib import Path

from peers.harness import Project, Ratio, scratch_project, side_by_side

from tests.profile.samples import chain

WRITE_CONVOLUTIONS = """
import pathlib
from tests.profile import graphs
with graphs.both_profilers(*graphs.traced(graphs.convolutions), pathlib.Path(FOLDER)):
    pass
"""
TENSORFLOW = """
import tensorflow.compat.v1 as tf

def read(kind, name):
    with open(name, "rb") as file:
        return kind.FromString(file.read())

with tf.Graph().as_default() as graph:
    tf.import_graph_def(read(tf.GraphDef, "graph"), name="")
options = {"select": ["params", "bytes", "micros"], "account_type_regexes": ["VariableV2"]}
options.update(start_name_regexes=[".*"], show_name_regexes=[".*"])
op_log = read(tf.profiler.OpLogProto, "tfprof_log")
tf.profiler.profile(graph, read(tf.RunMetadata, "step0"), op_log, options=options)
"""
# A child's peak memory starts at its parent's, so the parent has to be small.
USAGE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024))
"""
CHECKOUT = Path(__file__).parents[2]
FILES = ["--graph", "graph", "--run-meta", "step0"]


def cold_start(project: Project) -> Ratio:
    project.run(
        sys.executable, "-c", WRITE_CONVOLUTIONS.replace("FOLDER", repr(str(project.root))), cwd=CHECKOUT
    )
    texts = {}

    def ours() -> None:
        arguments = [*FILES, "--op-log", "tfprof_log", "--account-type-regexes", "VariableV2"]
        texts["ours"] = project.adapter("profile", *arguments).stdout

    def theirs() -> None:
        texts["theirs"] = project.run(sys.executable, "-c", TENSORFLOW).stdout

    times = side_by_side(ours, theirs, rounds=5)
    assert "370 params" in texts["ours"] and texts["ours"] in texts["theirs"], texts
    return Ratio("Scope view of two convolutions from a cold start, against TensorFlow", *times, target=0.2)


def growth(project: Project) -> Iterator[Ratio]:
    usage = {}
    for count in (25_000, 100_000):
        for name, content in zip(FILES[1::2], chain(count), strict=True):
            (project.root / name).write_bytes(content)
        for view in ("scope", "op"):
            command = ["asv-adapter", "profile", *FILES, "--view", view, "--max-depth", count]
            runs = [project.run(sys.executable, "-c", USAGE, *command).stdout.split() for _ in range(3)]
            usage[view, count] = [min(map(float, column)) for column in zip(*runs, strict=True)]
    for view in ("scope", "op"):
        for n, unit in enumerate(("s of CPU", "MiB")):
            # Linear growth gives 4 and quadratic 16.
            what = f"{view.capitalize()} view of 100,000 nodes, against 25,000"
            yield Ratio(what, usage[view, 100_000][n], usage[view, 25_000][n], target=5, unit=unit)


def compare() -> Iterator[Ratio]:
    with scratch_project() as project:
        yield cold_start(project)
        yield from growth(project)
