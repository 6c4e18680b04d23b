"""What every source of executions offers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from asv_adapter.records import EMPTY, Execution, Method, MethodRun
from asv_adapter.suites.inputs import Reads


@dataclass(frozen=True)
class Sampling:
    count: int
    patience_s: float | None = None
    """Makes `count` a default: a source may stop once a method has taken this long."""
    may_stop: bool = False
    """The caller may stop before the last method, so a source should not work far ahead of it."""


class Listing(NamedTuple):
    methods: Sequence[Method] = ()
    files: Sequence[Path] = ()
    """The working-tree files that the methods and their versions were read from."""
    failure: Execution | None = None
    """Why the suite could not be listed, or not in full."""
    unloaded: Mapping[str, Execution] = EMPTY
    """Of a suite that has several modules: those that did not import, by their names within it."""


class Source(Protocol):
    """One suite in one build."""

    def listing(self) -> Listing:
        """Find the methods, executing none."""

    def execute(self, methods: Sequence[Method], sampling: Sampling) -> Iterator[MethodRun]:
        """Yield one run per method. Nothing is being measured while the caller holds a run."""

    def reads(self, method: Method) -> Reads:
        """What the method's latest run may have taken from the working tree."""

    def profile(self, method: Method, folder: Path) -> Execution:
        """Execute once under a profiler, which writes into `folder`."""

    def close(self) -> None:
        """End every process that was started."""
