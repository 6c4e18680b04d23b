"""A stored result as BenchmarkEntry records."""

import math
import operator
from collections.abc import Callable, Iterator
from functools import lru_cache

from asv_adapter.formats import marks, wire
from asv_adapter.host import run_entries
from asv_adapter.host.selection import Selection
from asv_adapter.host.store.measurements import Benchmark, Measurements, PlainRow, expanded
from asv_adapter.records import Entry, Measurement, Metric, Result, Status


class ResultEntries:
    """One entry per name with the medians of its samples, or else one per sample."""

    def __init__(self, result: Result, selection: Selection | None = None, samples: bool = False) -> None:
        self._samples, self._same_build_as = samples, result.same_build_as
        selected = selection.has_series if selection and selection.patterns else None
        stored = result.measurements
        self._hand_written: list[Measurement | PlainRow] = []
        translated = []
        for part in stored.parts if isinstance(stored, Measurements) and not samples else stored:
            if isinstance(part, PlainRow) or _is_hand_written(part):
                self._hand_written.append(part)
            else:
                translated.append(part)
        reported: list[Entry] = []
        if translated or result.runs:
            taken = {measurement.series.name for measurement in expanded(self._hand_written)}
            reported += run_entries.entries_of(result.runs, translated, taken, selected, samples)
        if selected:
            self._hand_written = [m for m in expanded(self._hand_written) if selected(m.series)]
        elif result.build_failure and not (self._hand_written or reported):
            reported.append(marks.placeholder("build", Status.FAILED, result.build_failure))
        self._reported = [_marked(entry, self._same_build_as) for entry in reported]

    def __iter__(self) -> Iterator[Entry]:
        for measurement in expanded(self._hand_written):
            yield from self._entries(measurement)
        yield from self._reported

    def counts(self) -> tuple[int, int]:
        """How many entries there are, and how many of them are outdated."""
        total, outdated = len(self._reported), sum(marks.OUTDATED in entry.extras for entry in self._reported)
        for part in self._hand_written:
            if isinstance(part, PlainRow):
                count, example = part.benchmark.size, part.benchmark.cases[0][1]
            else:
                count, example = (self._samples and len(part.samples)) or 1, part
            total += count
            outdated += count * example.outdated
        return total, outdated

    def to_binary(self) -> bytes:
        """The bytes that its entries give, without making those where it can be helped."""
        encoded: list[bytes] = []
        for part in self._hand_written:
            if isinstance(part, PlainRow):
                encoded += map(
                    operator.call, _stamps(part.benchmark, part.statistics, self._same_build_as), part.numbers
                )
            else:
                encoded += map(wire.encode, self._entries(part))
        return b"".join([*encoded, *map(wire.encode, self._reported)])

    def _entries(self, measurement: Measurement) -> Iterator[Entry]:
        number, repeat = measurement.statistics.get("number", 0), measurement.statistics.get("repeat", 1)
        if self._samples and measurement.samples:
            for sample in measurement.samples:
                yield _entry(measurement, _iters(number), sample, self._same_build_as)
        else:
            yield _entry(measurement, _iters(number * repeat), measurement.value, self._same_build_as)


def entries_of(result: Result, samples: bool = False) -> list[Entry]:
    return list(ResultEntries(result, samples=samples))


def _is_hand_written(measurement: Measurement) -> bool:
    """Such a series is named after its method, and has one quantity."""
    name, quantity, method, _, _ = measurement.series
    return name == method and quantity in ("wall_time", "value") and not measurement.in_runs


def _iters(calls: float) -> int:
    return int(calls) if 0 < calls < 1e18 else 0


def _entry(measurement: Measurement, iters: int, value: float | None, same_build_as: str | None) -> Entry:
    series = measurement.series
    extras: dict[str, float | str] = {marks.UNIT: series.unit}
    for name, text in measurement.params:
        extras[f"{marks.PARAM}{name}"] = text
    if measurement.version is not None:
        extras[marks.VERSION] = measurement.version
    if measurement.outdated:
        extras[marks.OUTDATED] = 1.0
    for name, number in measurement.statistics.items():
        extras[marks.PREFIX + name] = number
    if value is None:
        value = math.nan
        extras.update(marks.placeholder(series.name, measurement.status, measurement.reason).extras)
    if series.quantity == "wall_time":
        return _marked(Entry(series.name, iters, 0.0, value, 0.0, extras), same_build_as)
    return _marked(Entry(series.name, iters, extras=extras, metrics=(Metric("value", value),)), same_build_as)


def _marked(entry: Entry, same_build_as: str | None) -> Entry:
    return (
        entry._replace(extras={**entry.extras, marks.SAME_BUILD_AS: same_build_as})
        if same_build_as
        else entry
    )


@lru_cache(maxsize=1 << 12)
def _stamps(
    benchmark: Benchmark, statistics: tuple[str, ...], same_build_as: str | None
) -> list[Callable[[tuple[float, ...]], bytes]]:
    """For each case, what encodes its numbers. A long history repeats each benchmark many times."""
    blanks = dict.fromkeys(statistics, wire.BLANK)
    number, repeat = (
        statistics.index(name) + 1 if name in statistics else 0 for name in ("number", "repeat")
    )

    def encoder(measurement: Measurement) -> Callable[[tuple[float, ...]], bytes]:
        stamp = wire.stamp(_entry(measurement._replace(statistics=blanks), 0, wire.BLANK, same_build_as))
        timed = measurement.series.quantity == "wall_time"

        def encode(numbers: tuple[float, ...]) -> bytes:
            iters = number and _iters(numbers[number] * (numbers[repeat] if repeat else 1))
            # wall_time comes before the extras, and a metric after them.
            return stamp(iters, numbers if timed else numbers[1:] + numbers[:1])

        return encode

    return [encoder(measurement) for _, measurement in benchmark.cases.values()]
