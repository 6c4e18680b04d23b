"""A stored result as BenchmarkEntry records."""

import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence

from asv_adapter.exchange import run_entries
from asv_adapter.formats import marks, wire
from asv_adapter.records import Entry, Measurement, Metric, Result, Status
from asv_adapter.series.selection import Selection
from asv_adapter.series.summaries import Summary, summarise
from asv_adapter.store.result import Lazy
from asv_adapter.store.table import RowShape, Table

VALUE = "value"


class ResultEntries:
    """One entry per name with the medians of its samples, or else one per sample."""

    def __init__(self, result: Result, selection: Selection | None = None, samples: bool = False) -> None:
        selected = selection.has_series if selection and selection.patterns else None
        self._plain, stored, summaries, logged = _parts(result)
        if self._plain and (samples or selected or result.same_build_as):
            stored, self._plain = [*self._plain.measurements(), *stored], None
        # Without its log, an imported wall_time looks hand-written but for its other quantities.
        rebuilt = {m.series.name for m in stored if not _is_hand_written(m)}
        hand_written = [m for m in stored if m.series.name not in rebuilt]
        chosen = (m for m in hand_written if selected is None or selected(m.series))
        entries = [entry for measurement in chosen for entry in _entries(measurement, samples)]

        def taken() -> set[str]:
            blanks = (
                blank for shape in (self._plain.benchmarks if self._plain else ()) for blank in shape.blanks
            )
            return {m.series.name for m in itertools.chain(hand_written, filter(None, blanks))}

        unlogged = [m for m in stored if m.series.name in rebuilt]
        entries += run_entries.entries_of(summaries, logged, unlogged, taken, selected, samples)
        if result.build_failure and not (entries or selected or (self._plain and self._plain.values)):
            entries.append(marks.placeholder("build", Status.FAILED, result.build_failure))
        if result.same_build_as:
            entries = [
                e._replace(extras={**e.extras, marks.SAME_BUILD_AS: result.same_build_as}) for e in entries
            ]
        self._rest = entries

    def __iter__(self) -> Iterator[Entry]:
        for measurement in self._plain.measurements() if self._plain else ():
            yield from _entries(measurement)
        yield from self._rest

    def counts(self) -> tuple[int, int]:
        """How many entries there are, and how many of them are outdated."""
        total, outdated = len(self._rest), sum(marks.OUTDATED in entry.extras for entry in self._rest)
        if self._plain:
            total += len(self._plain.values)
            outdated += sum([len(b.blanks) for b in self._plain.benchmarks if b.outdated])
        return total, outdated

    def to_binary(self) -> bytes:
        """The bytes that its entries give, without making those where it can be helped."""
        return b"".join([*(_encoded(self._plain) if self._plain else ()), *map(wire.encode, self._rest)])


def entries_of(result: Result, samples: bool = False) -> list[Entry]:
    return list(ResultEntries(result, samples=samples))


def _parts(
    result: Result,
) -> tuple[Table | None, list[Measurement], list[Summary], Callable[[], list[Measurement]]]:
    """The plain rows, the other measurements with no runs, the runs' summaries, and their measurements."""
    if isinstance(result.measurements, Lazy) and isinstance(result.runs, Lazy):
        stored = result.measurements.load()
        return (
            stored.row_values.plain,
            stored.unlogged_measurements,
            stored.translated,
            lambda: stored.logged_measurements,
        )
    logged = [measurement for measurement in result.measurements if measurement.in_runs]
    outdated = {m.series.method: m.version or "" for m in logged if m.outdated}
    summaries = [summarise([run]) for run in result.runs]
    for summary in summaries:
        summary.outdated = outdated.get(summary.method.id, "")
    return None, [m for m in result.measurements if not m.in_runs], summaries, lambda: logged


def _is_hand_written(measurement: Measurement) -> bool:
    """Such a series is named after its method, and has one quantity."""
    name, quantity, method, _, _ = measurement.series
    return name == method and quantity in ("wall_time", "value")


def _iters(calls: float) -> int:
    return int(calls) if 0 < calls < 1e18 else 0


def _entries(measurement: Measurement, every_sample: bool = False) -> list[Entry]:
    series, status, value, samples, _, _, reason, spread, _, _ = measurement
    extras = _description(measurement)
    for name, number in spread.items():
        extras[marks.PREFIX + name] = number
    if value is None:
        value = math.nan
        extras.update(marks.placeholder(series.name, status, reason).extras)
    values, calls = samples, spread.get("number", 0)
    if not (every_sample and samples):
        values, calls = [value], calls * (spread.get("repeat") or 1)
    if series.quantity == "wall_time":
        return [Entry(series.name, _iters(calls), 0.0, value, 0.0, extras) for value in values]
    return [
        Entry(series.name, _iters(calls), extras=extras, metrics=(Metric(VALUE, value),)) for value in values
    ]


def _description(measurement: Measurement) -> dict[str, float | str]:
    extras: dict[str, float | str] = {marks.UNIT: measurement.series.unit}
    for name, text in measurement.params:
        extras[f"{marks.PARAM}{name}"] = text
    if measurement.version is not None:
        extras[marks.VERSION] = measurement.version
    if measurement.outdated:
        extras[marks.OUTDATED] = 1.0
    return extras


def _encoded(table: Table) -> list[bytes]:
    """Column by column, as if each cell had a value. Those that lack one are then done again."""
    values, spread = table.values, table.statistics
    forms = itertools.chain.from_iterable([b.forms or _forms(b) for b in table.benchmarks])
    numbers, repeats = (spread.get(name) or [None] * len(values) for name in ("number", "repeat"))
    calls = [(number or 0) * (repeat or 1) for number, repeat in zip(numbers, repeats, strict=True)]
    iters = map({count: _iters(count) for count in set(calls)}.__getitem__, calls)
    extras = {marks.PREFIX + name: column for name, column in spread.items()}
    encoded = wire.encode_columns(forms, iters, [value or 1.0 for value in values], extras)
    if not all(values) or math.isnan(sum(values, 0.0)):
        blanks = itertools.chain.from_iterable(map(operator.attrgetter("blanks"), table.benchmarks))
        for index, (value, blank) in enumerate(zip(values, blanks, strict=True)):
            if not value or value != value:
                encoded[index] = wire.encode(*_entries(table.measurement(index, blank)))
    return encoded


def _forms(benchmark: RowShape) -> Sequence[wire.Form]:
    benchmark.forms = [
        wire.form(
            blank.series.name, _description(blank), None if blank.series.quantity == "wall_time" else VALUE
        )
        for blank in filter(None, benchmark.blanks)
    ]
    return benchmark.forms
