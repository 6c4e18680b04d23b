"""asv's result file, version 2: a row for each benchmark, with a cell for each set of its params."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from asv_adapter.files import conflict_sides
from asv_adapter.formats.document import read_limited
from asv_adapter.records import (
    EMPTY,
    Entry,
    Execution,
    Kind,
    Method,
    MethodRun,
    Metric,
    Origin,
    Status,
    digest,
    handwritten_id,
)
from asv_adapter.series.summaries import MEDIAN, SAMPLE
from asv_adapter.store import asv_format_1
from asv_adapter.store.layout import ASV_FORMAT

MAX_FILE_BYTES = 256 << 20
MAX_CASES = 1_000_000
STATISTICS = ("ci_99_a", "ci_99_b", "q_25", "q_75", "number", "repeat")
COLUMNS = ["result", "params", "version", "started_at", "duration"]
COLUMNS += [*(f"stats_{name}" for name in STATISTICS), "samples", "profile"]
NOT_A_NUMBER = "It returned something other than a number."

AsvFile = dict[str, Any]


def read_asv_file(path: Path) -> list[AsvFile]:
    """In format 2. There are two where a git merge has left a conflict in it."""
    sides = [json.loads(side) for side in conflict_sides(read_limited(path, MAX_FILE_BYTES)) if side.strip()]
    if not sides:
        raise ValueError("it is empty")
    for data in sides:
        if data["version"] not in (1, ASV_FORMAT):
            raise ValueError(f"its format is {data['version']!r}, and only 1 and 2 are known")
    return [asv_format_1.upgraded(data, path) if data["version"] == 1 else data for data in sides]


def origin_of(data: AsvFile) -> Origin:
    return Origin(
        data["commit_hash"],
        data["date"],
        data["params"]["machine"],
        data.get("env_name") or f"py{data['python']}",
        data["python"],
        data["params"],
        data.get("requirements", {}),
        data.get("env_vars", {}),
    )


def encode_asv_file(origin: Origin, rows: Mapping[str, list[Any]], earlier: AsvFile) -> bytes:
    """`earlier` is what the file held. All but its rows stays."""
    data = {
        "commit_hash": origin.commit,
        "env_name": origin.environment,
        "date": origin.date_ms,
        "params": dict(origin.params),
        "python": origin.python,
        "requirements": dict(origin.requirements),
        "env_vars": dict(origin.env_vars),
        "durations": {},
        **earlier,
        "result_columns": COLUMNS,
        "results": rows,
        "version": ASV_FORMAT,
    }
    return json.dumps(data).encode()


class Cell(NamedTuple):
    value: Any
    """None is failed; NaN is skipped, or not selected."""
    samples: Sequence[float] | None = None
    statistics: Mapping[str, Any] = EMPTY

    @property
    def is_number(self) -> bool:
        return isinstance(self.value, int | float) and self.value == self.value

    @property
    def is_gap(self) -> bool:
        return bool(self.value != self.value)

    def shows(self, value: Any) -> bool:
        """asv's median may differ from ours in the last digit."""
        if self.is_number and isinstance(value, int | float):
            return math.isclose(self.value, value, rel_tol=1e-12)
        return self.value is None and value is None


GAP = Cell(math.nan)


@dataclass
class Row:
    version: str | None
    cells: dict[tuple[str, ...], Cell] = field(default_factory=dict)
    started_at_ms: int | None = None
    duration_s: float | None = None
    profile: str | None = None

    @classmethod
    def decode(cls, columns: Sequence[str], values: Sequence[Any]) -> Self:
        fields = dict(zip(columns, values, strict=False))  # asv drops trailing nulls.
        row = cls(
            fields.get("version"), {}, fields.get("started_at"), fields.get("duration"), fields.get("profile")
        )
        results, samples, axes = fields.get("result"), fields.get("samples"), fields.get("params") or ()
        if math.prod(map(len, axes)) > MAX_CASES:
            raise ValueError(f"a benchmark has over {MAX_CASES} sets of params")
        statistics = {name: column for name in STATISTICS if (column := fields.get(f"stats_{name}"))}
        for index, params in enumerate(itertools.product(*axes)):
            own = {name: column[index] for name, column in statistics.items() if column[index] is not None}
            row.cells[params] = Cell(results[index] if results else None, samples and samples[index], own)
        return row

    @property
    def is_numeric(self) -> bool:
        return all(isinstance(cell.value, int | float | None) for cell in self.cells.values())

    def axes(self, defined: Sequence[Sequence[str]] = ()) -> list[list[str]]:
        width = len(next(iter(self.cells)))
        defined = defined if len(defined) == width else [()] * width
        return [
            list(dict.fromkeys([*defined[n], *(params[n] for params in self.cells)])) for n in range(width)
        ]

    def encode(self, defined_axes: Sequence[Sequence[str]] = ()) -> list[Any]:
        """asv takes a defined value that a row lacks as failed, so the row names them all."""
        axes = self.axes(defined_axes)
        cells = [self.cells.get(params, GAP) for params in itertools.product(*axes)]

        def column(values: list[Any]) -> list[Any] | None:
            return values if values.count(None) < len(values) else None

        spreads = [dict(cell.statistics) for cell in cells]
        values = [
            column([cell.value for cell in cells]),
            axes,
            self.version,
            self.started_at_ms,
            self.duration_s,
        ]
        values += [column([spread.get(name) for spread in spreads]) for name in STATISTICS]
        values += [column([cell.samples for cell in cells]), self.profile]
        while values[-1] is None:
            values.pop()
        return values

    def runs(self, benchmark: str) -> Iterator[tuple[Cell, MethodRun]]:
        """Each cell as a run. The same cell gives the same id in every clone, and so counts once."""
        at_ms, version = int(self.started_at_ms or 0), str(self.version or "")
        elapsed_s = self.duration_s / len(self.cells) if self.duration_s and self.cells else None
        for params, cell in self.cells.items():
            name = handwritten_id(benchmark, params)
            method = Method(name, Kind.ASV, "", "", benchmark, version, json.dumps(params) if params else "")
            execution = _execution(name, cell)._replace(started_at_ms=at_ms, elapsed_s=elapsed_s)
            run_id = digest(name, version, at_ms, cell.value, length=16)
            yield cell, MethodRun(method, (execution,), run_id, at_ms, statistics=cell.statistics)


def _execution(name: str, cell: Cell) -> Execution:
    if cell.is_number:
        metrics = (
            [Metric(SAMPLE, float(value)) for value in cell.samples]
            if cell.samples
            else [Metric(MEDIAN, float(cell.value))]
        )
        number = int(cell.statistics.get("number", 0))
        return Execution(Status.OK, tuple(Entry(name, number, metrics=(metric,)) for metric in metrics))
    if cell.is_gap:
        return Execution(Status.SKIPPED)
    return Execution(Status.FAILED, reason="" if cell.value is None else NOT_A_NUMBER)
