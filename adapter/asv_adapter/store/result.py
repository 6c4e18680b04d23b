"""One stored result, as the present benchmarks make of it."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Generic, TypeVar, overload

from asv_adapter import messages
from asv_adapter.records import EMPTY, Execution, Kind, Measurement, Method, MethodRun, Result, Status
from asv_adapter.series import translation
from asv_adapter.series.present import Present
from asv_adapter.series.summaries import MEDIAN, Summary, summarise
from asv_adapter.store import rows
from asv_adapter.store.contents import Contents, checked_date
from asv_adapter.store.rows import Cell, Row
from asv_adapter.store.table import Outcomes, RowReader, RowValues

Item = TypeVar("Item")


class StoredResult:
    def __init__(self, contents: Contents, present: Present, row_reader: RowReader) -> None:
        self.contents, self.origin = contents, contents.origin
        self._present, self._row_reader = present, row_reader

    @cached_property
    def summaries(self) -> list[Summary]:
        """One for each logged method."""
        return self._present.choose(self.contents.summaries)

    @cached_property
    def translated(self) -> list[Summary]:
        return [summary for summary in self.summaries if summary.method.kind is not Kind.ASV]

    @cached_property
    def by_method(self) -> dict[str, Summary]:
        return {summary.method.id: summary for summary in self.summaries}

    def summary_of(self, method_id: str) -> Summary | None:
        """Also of a hand-written benchmark that only asv's file has."""
        as_handwritten = Method(method_id, Kind.ASV, "", "", method_id.partition("(")[0], "")
        return self.by_method.get(method_id) or self.measured(as_handwritten)

    def measured(self, method: Method) -> Summary | None:
        """What has been executed of the method, here or by stock asv. Imports do not count."""
        found = self._measured.get(method.id)
        if found is None and method.kind is Kind.ASV and method.family in self.contents.rows:
            row = Row.decode(self.contents.columns, self.contents.rows[method.family])
            self._measured.update(
                (s.method.id, s)
                for s in self._present.choose(summarise([run]) for _, run in row.runs(method.family))
            )
        return self._measured.get(method.id)

    @cached_property
    def _measured(self) -> dict[str, Summary]:
        own = [summary for summary in self.contents.summaries if not summary.has_imports]
        chosen = self.summaries if len(own) == len(self.contents.summaries) else self._present.choose(own)
        return {summary.method.id: summary for summary in chosen}

    def superseded_by(self, run: MethodRun) -> tuple[str, ...]:
        """The runs that this one is to replace. Only a run with no failure replaces any."""
        if any(execution.status is not Status.OK for execution in run.executions):
            return ()
        judge, method = self._present.judge, run.method
        earlier = [
            e
            for summary in self._all_versions.get(method.id, ())
            if judge(summary.method, summary.inputs) == judge(method, run.inputs)
            and not self._present.has_edited_inputs(summary.method, summary.inputs)
            for e in summary.runs
        ]
        if (
            method.kind is Kind.ASV
            and not earlier
            and (found := self.measured(method))
            and not (found.outdated or found.knows_inputs)
        ):
            earlier = found.runs
        return tuple(sorted({run_id for other in earlier for run_id in (other.id, *other.replaces)}))

    @cached_property
    def _all_versions(self) -> dict[str, list[Summary]]:
        found: dict[str, list[Summary]] = {}
        for summary in self.contents.summaries:
            if not summary.has_imports:
                found.setdefault(self._present.judge(summary.method, summary.inputs)[0].id, []).append(
                    summary
                )
        return found

    @property
    def build(self) -> str | None:
        return next((visit.build for visit in reversed(self.contents.visits) if not visit.failure), None)

    @property
    def build_failure(self) -> str | None:
        """None once the commit has built, even if a later attempt failed."""
        share = self._present.settings.share_messages
        failures = [messages.shareable_visit(visit, share).failure for visit in self.contents.visits]
        return failures[-1] if failures and all(failures) else None

    @property
    def same_build_as(self) -> str | None:
        return next((summary.same_build_as for summary in self.summaries if summary.same_build_as), None)

    @cached_property
    def handwritten_rows(self) -> tuple[dict[str, Row], Outcomes]:
        """The rows of the logged hand-written benchmarks, and what became of each cell."""
        found: dict[str, Row] = {}
        outcomes: dict[str, dict[tuple[str, ...], Execution]] = {}
        for summary in _present_first([s for s in self.summaries if s.method.kind is Kind.ASV]):
            method = summary.method
            row = found.setdefault(method.family, Row(method.version or None))
            params = tuple(json.loads(method.case)) if method.case else ()
            if (row.version or "") == method.version and len(next(iter(row.cells), params)) == len(params):
                _put(row, params, _handwritten_cell(summary), summary)
                outcomes.setdefault(method.family, {})[params] = summary.outcome
        return found, outcomes

    @cached_property
    def row_values(self) -> RowValues:
        """Of hand-written benchmarks, and of translated series whose log is lost."""
        logged, outcomes = self.handwritten_rows
        parts = [(self.contents.columns, self.contents.rows)]
        if logged:
            parts.append((rows.COLUMNS, {name: row.encode() for name, row in logged.items()}))
        return self._row_reader.read(parts, outcomes)

    @cached_property
    def unlogged_measurements(self) -> list[Measurement]:
        """`row_values.rest`, less what a later run has measured again."""
        rest = self.row_values.rest
        if not (rest and self.translated):
            return rest
        logged = {measurement.series[:2] for measurement in self.logged_measurements}
        return [measurement for measurement in rest if measurement.series[:2] not in logged]

    @cached_property
    def logged_measurements(self) -> list[Measurement]:
        return [
            found
            for summary in self.translated
            for _, found in self._present.translator.measurements(summary)
        ]

    @cached_property
    def measurements(self) -> list[Measurement]:
        return [*self.row_values.plain.measurements(), *self.unlogged_measurements, *self.logged_measurements]

    @cached_property
    def runs(self) -> list[MethodRun]:
        share = self._present.settings.share_messages
        return [
            MethodRun(
                summary.method,
                tuple(messages.shareable(execution, share) for execution in summary.executions),
                at_ms=summary.at_ms,
                inputs=summary.inputs,
                same_build_as=summary.same_build_as,
            )
            for summary in self.translated
        ]

    def as_result(self, load: "Callable[[], StoredResult] | None" = None) -> Result:
        """Its lists are made when they are used, from what `load` gives."""
        load = load or (lambda: self)
        starts = [self.row_values.started_at_ms, *(summary.started_at_ms for summary in self.translated)]
        return Result(
            self.origin,
            Lazy(load, "measurements"),
            Lazy(load, "runs"),
            self.same_build_as,
            self.build_failure,
            checked_date(min(filter(None, starts), default=0)),
            round(self.row_values.duration_s + sum(summary.elapsed_s for summary in self.translated), 5),
            next((visit.packages for visit in reversed(self.contents.visits) if visit.packages), EMPTY),
        )

    def view_rows(self) -> tuple[dict[str, Row], list[translation.Slot]]:
        """What asv's file is to hold of the logs, and the translated series among that."""
        found = {name: replace(row, cells=dict(row.cells)) for name, row in self.handwritten_rows[0].items()}
        slots = []
        for summary in _present_first(self.translated):
            for slot, reported in self._present.translator.measurements(summary):
                row = found.get(slot.benchmark)
                if reported.reason == translation.NOT_REPORTED:
                    continue
                if summary.outdated and (reported.value is None or (row and row.version != reported.version)):
                    continue  # asv has one version for a whole row.
                if row is None or row.version != reported.version:
                    row = found[slot.benchmark] = Row(reported.version)
                shown = translation.for_asv(slot, reported)
                _put(
                    row,
                    slot.params,
                    _cell(shown.status, shown.value, shown.samples, shown.statistics),
                    summary,
                )
                slots.append(slot)
        for row in found.values():
            row.started_at_ms = (
                row.started_at_ms or self.origin.date_ms
            )  # asv's regressions feed fails without.
        return found, slots


def _present_first(summaries: list[Summary]) -> list[Summary]:
    return sorted(summaries, key=lambda summary: bool(summary.outdated))


def _put(row: Row, params: tuple[str, ...], cell: Cell, summary: Summary) -> None:
    row.cells[params] = cell
    row.started_at_ms = max(row.started_at_ms or 0, summary.at_ms)
    row.duration_s = round((row.duration_s or 0) + summary.elapsed_s / max(len(summary.reports), 1), 5)


def _cell(status: Status, value: float | None, samples: Sequence[float], spread: Mapping[str, float]) -> Cell:
    if value is None:
        return Cell(None if status.is_failure else math.nan)
    return Cell(value, samples or None, spread)


def _handwritten_cell(summary: Summary) -> Cell:
    if not summary.reports:
        return _cell(summary.outcome.status, None, (), EMPTY)
    (report,) = summary.reports
    (own,) = report.columns
    if own.quantity == MEDIAN:
        return Cell(own.median, None, summary.statistics or EMPTY)
    if not own.is_usable:
        return Cell(math.nan if math.isnan(own.median) else None)
    return Cell(
        own.median,
        own.samples,
        summary.statistics or translation.Statistics(own.samples, report.entry.iters or 1),
    )


class Lazy(Sequence[Item], Generic[Item]):
    """One of a stored result's lists. A history of millions of records need not be in memory at once."""

    def __init__(self, load: Callable[[], StoredResult], name: str) -> None:
        self.load, self._name = load, name

    @property
    def _items(self) -> list[Item]:
        items: list[Item] = getattr(self.load(), self._name)
        return items

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> list[Item]: ...
    def __getitem__(self, index: Any) -> Any:
        return self._items[index]

    def __iter__(self) -> Iterator[Item]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._items == list(other)

    def __add__(self, other: Sequence[Item]) -> list[Item]:
        return [*self, *other]

    def __radd__(self, other: Sequence[Item]) -> list[Item]:
        return [*other, *self]

    def __repr__(self) -> str:
        return repr(self._items)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._items,)
