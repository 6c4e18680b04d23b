"""The `pstats` files that cProfile writes. Only files of our own guest are read: marshal trusts its input."""

import marshal
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple


class CodeLocation(NamedTuple):
    file: str
    line: int
    name: str

    @property
    def is_built_in(self) -> bool:
        return self.file == "~"


class Timing(NamedTuple):
    calls: int
    own_s: float
    total_s: float


class FunctionStats(NamedTuple):
    timing: Timing
    callers: Mapping[CodeLocation, Timing]


def read_function_stats(path: Path) -> dict[CodeLocation, FunctionStats]:
    return {
        CodeLocation(*location): FunctionStats(
            Timing(calls, own_s, total_s),
            {CodeLocation(*caller): Timing(edge[0], edge[2], edge[3]) for caller, edge in callers.items()},
        )
        for location, (_, calls, own_s, total_s, callers) in marshal.loads(path.read_bytes()).items()
    }
