"""One benchmark's row in an asv result file, version 2."""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeVar

from asv_adapter.records import EMPTY

Item = TypeVar("Item")

STATISTICS = ("ci_99_a", "ci_99_b", "q_25", "q_75", "number", "repeat")
COLUMNS = [
    "result",
    "params",
    "version",
    "started_at",
    "duration",
    *(f"stats_{s}" for s in STATISTICS),
    "samples",
    "profile",
]


class Stored(NamedTuple):
    value: Any
    """None is failed; NaN is skipped, or not selected."""
    samples: Sequence[float] | None = None
    statistics: Mapping[str, Any] = EMPTY

    @classmethod
    def of(cls, samples: Sequence[float], number: int) -> Self:
        from asv_runner.statistics import compute_stats

        value, statistics = compute_stats(samples, number)
        return cls(value, samples, statistics)

    @property
    def is_number(self) -> bool:
        return isinstance(self.value, int | float) and not math.isnan(self.value)


ABSENT = Stored(math.nan)


def pooled(ours: Sequence[Item], theirs: Sequence[Item]) -> list[Item]:
    """Both, with what they share counted once, in an order that does not depend on which came first."""
    by_text = {repr(item): item for item in (*ours, *theirs)}  # By text, since NaN differs from itself.
    first, second = sorted(
        ([repr(item) for item in side] for side in (ours, theirs)), key=lambda s: (-len(s), s)
    )
    return [by_text[text] for text in (*first, *(Counter(second) - Counter(first)).elements())]


@dataclass
class Row:
    version: str | None
    cells: dict[tuple[str, ...], Stored] = field(default_factory=dict)
    started_at_ms: int | None = None
    duration_s: float | None = None
    profile: str | None = None

    @classmethod
    def decode(cls, columns: Sequence[str], values: Sequence[Any]) -> Self:
        fields = dict(zip(columns, values, strict=False))  # asv drops trailing nulls.
        row = cls(
            fields.get("version"), {}, fields.get("started_at"), fields.get("duration"), fields.get("profile")
        )
        results, samples = fields.get("result"), fields.get("samples")
        statistics = {name: column for name in STATISTICS if (column := fields.get(f"stats_{name}"))}
        for index, params in enumerate(itertools.product(*fields.get("params") or ())):
            own = {name: column[index] for name, column in statistics.items() if column[index] is not None}
            row.cells[params] = Stored(results and results[index], samples and samples[index], own)
        return row

    def absorb(self, other: "Row", except_for: Collection[tuple[str, ...]]) -> list[str]:
        """Take in the cells of another copy of this row, and say why any cannot be."""
        if other.version != self.version:
            return [" was measured under two versions"]
        conflicts = []
        for params, theirs in other.cells.items():
            ours = self.cells.get(params, ABSENT)
            if params in except_for or (theirs.value, theirs.samples) == (ours.value, ours.samples):
                continue
            if not theirs.is_number or not ours.is_number:
                # A value says more than a failure, and a failure more than a gap.
                self.cells[params] = max(ours, theirs, key=lambda cell: (cell.is_number, cell.value is None))
            elif ours.samples and theirs.samples:
                number = max(cell.statistics.get("number", 1) for cell in (ours, theirs))
                self.cells[params] = Stored.of(pooled(ours.samples, theirs.samples), number)
            elif ours.value == theirs.value:
                self.cells[params] = ours if ours.samples else theirs
            else:
                where = f"({', '.join(params)})" if params else ""
                conflicts.append(f"{where} is both {ours.value} and {theirs.value}, with no samples to pool")
        self.started_at_ms = max(filter(None, (self.started_at_ms, other.started_at_ms)), default=None)
        self.duration_s = max(filter(None, (self.duration_s, other.duration_s)), default=None)
        self.profile = self.profile or other.profile
        return conflicts

    def encode(self, defined_axes: Sequence[Sequence[str]]) -> list[Any]:
        """asv takes a defined value that a row lacks as failed, so the row names them all."""
        width = len(next(iter(self.cells)))
        defined = defined_axes if len(defined_axes) == width else [()] * width
        axes = [
            list(dict.fromkeys([*defined[n], *(params[n] for params in self.cells)])) for n in range(width)
        ]
        cells = [self.cells.get(params, ABSENT) for params in itertools.product(*axes)]

        def column(values: list[Any]) -> list[Any] | None:
            return values if any(value is not None for value in values) else None

        statistics = [column([cell.statistics.get(name) for cell in cells]) for name in STATISTICS]
        values = [
            column([cell.value for cell in cells]),
            axes,
            self.version,
            self.started_at_ms,
            self.duration_s,
        ]
        values += [*statistics, column([cell.samples for cell in cells]), self.profile]
        while values[-1] is None:
            values.pop()
        return values
