"""Side-by-side timing, and scratch repositories to time things in."""

import compileall
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import asv_adapter

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.projects import BIN, PYPROJECT, Project

__all__ = [
    "BIN",
    "PYPROJECT",
    "Project",
    "Ratio",
    "outside",
    "scratch_project",
    "seconds",
    "show",
    "side_by_side",
]

OUTSIDE = "ASV_ADAPTER_PEER_REPOS"
os.environ["NO_GCE_CHECK"] = "true"
compileall.compile_dir(Path(asv_adapter.__file__).parent, quiet=1)


class Ratio(NamedTuple):
    """`ours` and `theirs` are costs in one unit, so a ratio below 1 is in our favour."""

    what: str
    ours: float
    theirs: float
    target: float | None = None
    """The largest ratio that meets the goal."""
    unit: str = "s"

    def __str__(self) -> str:
        ratio = self.ours / self.theirs
        goal = (
            ""
            if self.target is None
            else f", goal {self.target:.3g}: {'met' if ratio <= self.target else 'MISSED'}"
        )
        return f"{self.what}: {self.ours:.3g} against {self.theirs:.3g} {self.unit}, ratio {ratio:.3g}{goal}"


def seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def side_by_side(*calls: Callable[[], object], rounds: int = 3) -> list[float]:
    """The median seconds of each call. They take turns, so that a drifting machine treats all alike."""
    timings = [[seconds(call) for call in calls] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*timings, strict=True)]


@contextlib.contextmanager
def scratch_project(clone_of: Path | None = None) -> Iterator[Project]:
    with tempfile.TemporaryDirectory(prefix="peer-") as folder:
        project = Project(Path(folder).resolve())
        if clone_of:
            subprocess.run(["git", "fetch", "-q", "--tags", clone_of, "HEAD"], cwd=project.root, check=True)
            project.git("reset", "-q", "--hard", "FETCH_HEAD")
        yield project


def outside(name: str) -> Path | None:
    """A clone of a public repository, in the folder that ASV_ADAPTER_PEER_REPOS names."""
    path = Path(os.environ.get(OUTSIDE, ""), name)
    if OUTSIDE in os.environ and path.is_dir():
        return path.resolve()
    print(f"Left out: set {OUTSIDE} to a folder that holds a clone called {name}.", file=sys.stderr)
    return None


def show(ratios: Iterable[Ratio]) -> None:
    for ratio in ratios:
        print(ratio, flush=True)
