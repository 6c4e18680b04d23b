"""The records that cross every boundary.

A method *executes* and reports *entries*. A *run* is some executions of one method. Each number
of an entry belongs to a *series*. What is known of a series at one commit is a *measurement*, and a
*result* holds those of one commit, machine and environment. They are named tuples because large exports
make millions of them.
"""

import hashlib
import time
from collections.abc import Mapping, Sequence
from enum import StrEnum
from types import MappingProxyType
from typing import Any, NamedTuple

EMPTY: Mapping[Any, Any] = MappingProxyType({})
ABSENT = "absent"
"""The digest of an input that was deleted, or that a failed run looked for."""
Definition = dict[str, Any]
"""One benchmark of asv's benchmarks.json."""


class Status(StrEnum):
    OK = "ok"
    FAILED = "failed"
    TIMEOUT = "timeout"
    SKIPPED = "skipped"

    @property
    def is_failure(self) -> bool:
        return self in (Status.FAILED, Status.TIMEOUT)


class Direction(StrEnum):
    """Which way is better."""

    LOWER = "lower"
    HIGHER = "higher"
    UNKNOWN = "unknown"


class Kind(StrEnum):
    """Where a method's numbers come from."""

    PYTHON = "python"
    NATIVE = "native"
    ASV = "asv"
    IMPORTED = "imported"


class Metric(NamedTuple):
    name: str
    value: float
    min_value: float | None = None
    max_value: float | None = None

    @property
    def within_bounds(self) -> bool:
        return (self.min_value is None or self.value >= self.min_value) and (
            self.max_value is None or self.value <= self.max_value
        )


class Entry(NamedTuple):
    """TensorFlow's BenchmarkEntry, as reported. As in the proto, a zero means unset."""

    name: str
    iters: int = 0
    cpu_time: float = 0.0
    wall_time: float = 0.0
    throughput: float = 0.0
    extras: Mapping[str, float | str] = EMPTY
    metrics: tuple[Metric, ...] = ()


class Execution(NamedTuple):
    """One call of one method: one sample of each of its series."""

    status: Status
    entries: tuple[Entry, ...] = ()
    reason: str = ""
    """Why it gave no entries. Safe to publish: the kind of a failure and its place, or a skip's text."""
    started_at_ms: int = 0
    elapsed_s: float | None = None
    """How long the call took. None where that says nothing about the entries' units."""
    process: str = ""
    """Equal for executions in one process, or in forks of one. Empty where that is unknown."""
    message: str = ""
    """What it raised or printed, which may hold secrets. Only for the terminal and the local log."""


class Method(NamedTuple):
    """The smallest thing that can be executed alone."""

    id: str
    """`module.Class.method`, `binary.BM_Name/8` or `module.time_name(1, 2)`."""
    kind: Kind
    suite: str
    owner: str
    """`module.Class`, or the binary's name."""
    family: str
    """The method without its case. Methods of one owner and family share a plot."""
    version: str
    """Follows the family's code. Results of another version are not comparable."""
    case: str = ""
    arguments: str = ""
    """A digest of the case's arguments."""
    source: str = ""


class Series(NamedTuple):
    name: str
    """The entry's name, with a suffix where a method or its family reports that name twice."""
    quantity: str
    """`wall_time`, `cpu_time`, `throughput`, `metric:NAME`, `extra:NAME`, or a hand-written `value`."""
    method: str
    unit: str
    direction: Direction

    @property
    def title(self) -> str:
        if self.quantity in ("wall_time", "value"):
            return self.name
        return f"{self.name} {self.quantity.split(':', 1)[-1]}"


class Measurement(NamedTuple):
    """One series at one commit, in the series' unit and never as a reciprocal."""

    series: Series
    status: Status
    value: float | None = None
    """The median of the samples. None unless the status is OK."""
    samples: Sequence[float] = ()
    version: str | None = None
    outdated: bool = False
    """Measured under another version than the benchmark's present one."""
    reason: str = ""
    statistics: Mapping[str, float] = EMPTY
    """asv's `ci_99_a`, `ci_99_b`, `q_25`, `q_75`, `number` and `repeat`, where it has them."""
    params: tuple[tuple[str, str], ...] = ()
    """The name and the repr of each parameter of a hand-written benchmark."""
    in_runs: bool = False
    """Whether its result's runs hold the entries behind it."""


class Origin(NamedTuple):
    """Where a result was measured."""

    commit: str
    date_ms: int
    machine: str
    environment: str
    python: str = ""
    params: Mapping[str, str | None] = EMPTY
    """asv's description of the machine and the environment."""
    requirements: Mapping[str, str | None] = EMPTY
    env_vars: Mapping[str, str] = EMPTY
    """Those of asv's matrix. The process environment is never stored."""


class MethodRun(NamedTuple):
    """Executions of one method in one build."""

    method: Method
    executions: tuple[Execution, ...]
    id: str = ""
    """The same in every copy of the run, so that it counts once."""
    at_ms: int = 0
    """When it ended, or was imported."""
    inputs: Mapping[str, str] = EMPTY
    """Digests of the helpers and data that it took from the working tree, and that its version leaves out."""
    setup: str = ""
    """A digest of the suite and the config. A failure is tried again once that changes."""
    replaces: tuple[str, ...] = ()
    """The runs that it supersedes. They stay in the store until they are pruned."""
    same_build_as: str = ""
    """The commit that was measured, where this is a copy for one that installs the same files."""
    statistics: Mapping[str, int | float] = EMPTY
    """asv's, for a hand-written benchmark."""


class Visit(NamedTuple):
    """One command's stay at one commit: what it installed there."""

    at_ms: int
    build: str | None = None
    """A digest of the installed files. None where that is unknown."""
    packages: Mapping[str, str] = EMPTY
    """The version of each installed distribution, and of Python. Empty where that is unknown."""
    failure: str | None = None
    """Why the commit did not build."""


class Result(NamedTuple):
    origin: Origin
    measurements: Sequence[Measurement]
    runs: Sequence[MethodRun] = ()
    """The entries behind the measurements of translated and imported series."""
    same_build_as: str | None = None
    """The commit that was measured, where this one installs the same files."""
    build_failure: str | None = None
    started_at_ms: int = 0
    duration_s: float = 0.0
    packages: Mapping[str, str] = EMPTY
    """The version of each distribution that was installed, and of Python. Empty where that is unknown."""


def outcome(executions: Sequence[Execution]) -> Execution:
    """The execution that speaks for several. A failure is never hidden by a success."""
    for wanted in (Status.FAILED, Status.TIMEOUT, Status.OK, Status.SKIPPED):
        for execution in executions:
            if execution.status is wanted:
                return execution
    return Execution(Status.SKIPPED, reason="It was not executed.")


def default_name(method: Method) -> str:
    """What TensorFlow calls an entry that is given no name."""
    if method.kind is Kind.PYTHON:
        return method.owner.rpartition(".")[2] + method.id[len(method.owner) :]
    return method.id.removeprefix(f"{method.owner}.") if method.kind is Kind.NATIVE else method.id


def handwritten_id(benchmark: str, params: Sequence[str]) -> str:
    return f"{benchmark}({', '.join(params)})" if params else benchmark


def digest(*parts: object, length: int = 12) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:length]


def now_ms() -> int:
    return time.time_ns() // 1_000_000
