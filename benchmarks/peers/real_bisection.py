"""`bisect` against `asv find` with its defaults, on a real regression in pyparsing. Both start cold."""

import json
from collections.abc import Iterator

from peers.harness import Ratio, outside, scratch_project, seconds

RANGE = "100d55002c..9c033f21ef"
CULPRIT = "13065174b6"
CONFIG = {
    "version": 1,
    "project": "pyparsing",
    "repo": ".",
    "branches": ["main"],
    "environment_type": "virtualenv",
}
BENCHMARK = """
import pyparsing

class Transform:
    def setup(self):
        self.word = pyparsing.Word(pyparsing.alphas).add_parse_action(lambda: ["x"] * 200)
        self.text = "word " * 50

    def time_transform_string(self):
        self.word.transform_string(self.text)
"""


def compare() -> Iterator[Ratio]:
    if not (clone := outside("pyparsing")):
        return
    files = {
        "benchmarks/__init__.py": "",
        "benchmarks/transform.py": BENCHMARK,
        "asv.conf.json": json.dumps(CONFIG),
    }
    with scratch_project(clone) as project:
        project.write(files)
        project.adapter("init")
        outputs = []
        arguments = ["bisect", RANGE, "-b", "transform_string", "--format", "json"]
        ours = seconds(lambda: outputs.append(project.adapter(*arguments).stdout))
        named = [
            commit[:10] for culprit in json.loads(outputs[0])["culprits"] for commit in culprit["commits"]
        ]
        assert CULPRIT in named, outputs[0]
    with scratch_project(clone) as project:
        project.write(files)
        project.asv("machine", "--yes")
        theirs = seconds(lambda: project.asv("find", RANGE, "transform_string", timeout=1800))
    yield Ratio(f"bisect in pyparsing, naming {', '.join(named)}, against asv find", ours, theirs, 1 / 3)
