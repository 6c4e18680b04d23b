"""From reported entries to series, and from series to asv's benchmarks and params."""

import json
import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from asv_adapter.project.settings import Settings
from asv_adapter.records import Direction, Execution, Kind, Measurement, Method, MethodRun, Series, Status
from asv_adapter.series import naming
from asv_adapter.series.catalog import RATE_UNITS, Catalog, Known, quantities

Definition = dict[str, Any]
"""One benchmark of asv's benchmarks.json."""

SECONDS_PER = {"seconds": 1.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
SECONDS_PER |= {"milliseconds": 1e-3, "microseconds": 1e-6, "nanoseconds": 1e-9}
NO_UNIT = "unit"
TIMES = ("wall_time", "cpu_time")
NOT_REPORTED = "The method ran, but did not report this."
PLACEHOLDER = "(nothing reported yet)"
# asv squares and sums its values, and an infinity there crashes `publish` or takes all memory.
LARGEST = 1e100
# Our workers keep the time limits. asv's own would cover a whole round, and the import.
ASV_TIMEOUT_S = 7 * 24 * 3600


class Slot(NamedTuple):
    """A series, and its place in asv."""

    series: Series
    method: Method
    benchmark: str
    params: tuple[str, ...]
    scale: float = 1.0
    total: bool = False

    @property
    def inverse(self) -> bool:
        """asv takes lower to be better."""
        return self.series.direction is Direction.HIGHER and self.method.kind is not Kind.ASV


class Cell(NamedTuple):
    """A measurement, as asv is to store it."""

    slot: Slot
    measurement: Measurement
    samples: Sequence[float]
    failed: bool
    reason: str
    number: int = 1


class Translator:
    def __init__(self, settings: Settings, catalog: Catalog) -> None:
        self.settings, self.catalog = settings, catalog
        self.handwritten: dict[str, Definition] = {}
        """As asv_runner last discovered them, or as benchmarks.json has them."""
        self._has_named_unit_setting = False
        self._by_entry_name: dict[str, Known | None] | None = None

    def slot(self, method: Method, name: str, quantity: str, direction: Direction) -> Slot | None:
        """Where one quantity of one entry goes. None for an extra that is not tracked."""
        known = self.catalog.known(method)
        series = Series(_series_name(known, method, name), quantity, method.id, "", direction)
        if quantity.startswith("extra:") and not self.settings.tracks_extra(series):
            return None
        usual_unit = "seconds" if quantity in TIMES else RATE_UNITS.get(quantity, NO_UNIT)
        default_unit = NO_UNIT if quantity in TIMES and name in known.not_seconds else usual_unit
        unit = self.settings.setting("unit", series) or default_unit
        scale = SECONDS_PER.get(unit, 1.0)
        total = bool(self.settings.setting("total", series))
        series = series._replace(
            unit="seconds" if unit in SECONDS_PER else unit,
            direction=self.settings.setting("direction", series) or direction,
        )
        # A benchmark has one unit and one direction, so series that differ in those go to another.
        suffix = quantity
        suffix += "" if series.unit == usual_unit else f":{series.unit}"
        suffix += {Direction.HIGHER: ":inverse", Direction.UNKNOWN: ":plain"}.get(series.direction, "")
        benchmark = naming.benchmark_name(
            method, *(("time", "") if suffix == "wall_time" else ("track", suffix))
        )
        return Slot(series, method, benchmark, (naming.label(series.name),), scale, total)

    def known_slots(self, method: Method) -> list[Slot]:
        """The method's series, or a stand-in that can show a failure until it has reported any."""
        if method.kind is Kind.ASV:
            return [self._handwritten_slot(method)]
        known = self.catalog.known(method)
        found = (self.slot(method, n, q, d) for n, listed in known.series.items() for q, d in listed.items())
        return [slot for slot in found if slot] or [placeholder(method, known)]

    def _handwritten_slot(self, method: Method) -> Slot:
        series = handwritten_series(method.id, self.handwritten.get(method.family, {}))
        series = series._replace(direction=self.settings.setting("direction", series) or series.direction)
        return Slot(series, method, method.family, tuple(json.loads(method.case or "[]")))

    def joined(self, run: MethodRun) -> MethodRun:
        """Imported entries belong to the measured method that reports their name, if just one does."""
        if run.method.kind is not Kind.IMPORTED:
            return run
        names = {entry.name for execution in run.executions for entry in execution.entries}
        reporter = self.reporter_of(min(names, default=run.method.id))
        return run._replace(method=reporter) if reporter else run

    def reporter_of(self, entry_name: str) -> Method | None:
        if self._by_entry_name is None:
            self._by_entry_name = {}
            for known in self.catalog.methods.values():
                for name in known.series:
                    self._by_entry_name[name] = None if name in self._by_entry_name else known
        reporter = self._by_entry_name.get(entry_name)
        return reporter.method if reporter else None

    def learn(self, run: MethodRun) -> list[str]:
        """Add the run's names to the catalog, and return what the user should hear."""
        known = self.catalog.methods.get(run.method.id)
        if known is None or run.method.kind is Kind.ASV:
            return []
        self._by_entry_name = None
        doubted = set(known.not_seconds)
        messages = known.learn(run.executions)
        fresh = (name for name in known.not_seconds if name not in doubted)
        slots = (self.slot(run.method, name, "wall_time", Direction.LOWER) for name in fresh)
        if any(slot and slot.series.unit == NO_UNIT for slot in slots):
            messages.append(
                "a wall_time is longer than the call took, so it is kept as reported, with no unit"
            )
            if not self._has_named_unit_setting:
                messages[-1] += '. To name its unit, add {"match": REGEX, "unit": "ms"} to "overrides"'
            self._has_named_unit_setting = True
        return [f"{run.method.id}: {message}." for message in messages]

    def cells(self, run: MethodRun) -> list[Cell]:
        """Every series of the run's method: those that it reported, and those that it did not."""
        method = run.method
        samples: dict[Slot, list[float]] = {}
        succeeded = [execution for execution in run.executions if execution.status is Status.OK]
        for slot, value in self._values(method, succeeded):
            samples.setdefault(slot, []).append(value)
        number = succeeded[0].entries[0].iters or 1 if method.kind is Kind.ASV and succeeded else 1
        cells = [_cell(slot, values, number) for slot, values in samples.items()]
        status, reason = outcome(run.executions)
        if status is Status.OK:
            status, reason = Status.SKIPPED, NOT_REPORTED
        if method.kind is Kind.IMPORTED and succeeded:
            return cells
        reported = {slot.series[:2] for slot in samples}
        for slot in self.known_slots(method):
            if slot.series[:2] not in reported and not (samples and is_placeholder(slot.series)):
                measurement = Measurement(slot.series, status, version=method.version, reason=reason)
                cells.append(Cell(slot, measurement, (), status.is_failure, reason))
        return cells

    def _values(self, method: Method, executions: Sequence[Execution]) -> Iterator[tuple[Slot, float]]:
        if method.kind is Kind.ASV:
            only = self._handwritten_slot(method)
            yield from (
                (only, entry.metrics[0].value) for execution in executions for entry in execution.entries
            )
            return
        known = self.catalog.known(method)
        known.notice_units(executions)  # Results may have come without the catalog that learned from them.
        slots: dict[tuple[str, str], Slot | None] = {}
        for execution in executions:
            for name, entry in known.named_entries(execution):
                for key, value, direction in quantities(entry):
                    if (name, key) not in slots:
                        slots[name, key] = self.slot(
                            method, name, key, known.series.get(name, {}).get(key, direction)
                        )
                    if slot := slots[name, key]:
                        yield (
                            slot,
                            value * slot.scale / (entry.iters if slot.total and entry.iters > 0 else 1),
                        )

    def define(self, definitions: dict[str, Definition], slot: Slot) -> None:
        """Add a translated series to asv's definitions."""
        series, method = slot.series, slot.method
        if slot.benchmark not in definitions:
            timed = slot.benchmark.rpartition(".")[2].startswith("time_")
            unit = inverse_unit(series.unit) if slot.inverse else series.unit
            quantity = "" if timed else f" {series.quantity.split(':', 1)[-1]}{' (inverse)' * slot.inverse}"
            definitions[slot.benchmark] = {
                "name": slot.benchmark,
                "pretty_name": naming.inert(naming.family_title(method) + quantity),
                "type": "time" if timed else "track",
                "unit": naming.inert(unit),
                "code": naming.inert(method.source),
                "version": self.catalog.known(method).method.version,
                "timeout": ASV_TIMEOUT_S,
                "param_names": ["entry"],
                "params": [[]],
                "adapter": {
                    "quantity": series.quantity,
                    "unit": series.unit,
                    "direction": series.direction.value,
                }
                | {"kind": method.kind.value, "series": {}},
            }
        definition = definitions[slot.benchmark]
        if slot.params[0] not in definition["adapter"]["series"]:
            definition["adapter"]["series"][slot.params[0]] = [method.id, series.name]
            definition["params"][0].append(slot.params[0])


def outcome(executions: Sequence[Execution]) -> tuple[Status, str]:
    """One status for several executions. A failure is never hidden by a success."""
    for wanted in (Status.FAILED, Status.TIMEOUT, Status.OK, Status.SKIPPED):
        for execution in executions:
            if execution.status is wanted:
                return wanted, execution.reason
    return Status.SKIPPED, "It was not executed."


def _series_name(known: Known, method: Method, name: str) -> str:
    """Cases share a benchmark, so each needs a name that does not depend on what the others report."""
    if method.kind is Kind.PYTHON and method.case:
        own = known.default_name
        named_after_case = name == own or name.startswith((f"{own} ", f"{own}."))
        if not named_after_case and name != f"{own.partition('.')[0]}.{method.case}":
            name += f" [{method.case}]"
    return name if method.arguments == known.first_arguments else f"{name} @{method.arguments}"


def placeholder(method: Method, known: Known) -> Slot:
    series = Series(f"{known.default_name} {PLACEHOLDER}", "wall_time", method.id, "seconds", Direction.LOWER)
    return Slot(series, method, naming.benchmark_name(method, "time", ""), (naming.label(series.name),))


def is_placeholder(series: Series) -> bool:
    return series.name.endswith(PLACEHOLDER)


def handwritten_id(benchmark: str, params: Sequence[str]) -> str:
    return f"{benchmark}({', '.join(params)})" if params else benchmark


def handwritten_series(method_id: str, definition: Mapping[str, Any]) -> Series:
    quantity = "wall_time" if definition.get("type") == "time" else "value"
    return Series(method_id, quantity, method_id, definition.get("unit", NO_UNIT), Direction.LOWER)


def inverse_unit(unit: str) -> str:
    amount, per, time = unit.partition("/")
    return f"{time}/{amount}" if per and "/" not in time else f"1/{unit}"


def _cell(slot: Slot, values: Sequence[float], number: int) -> Cell:
    version = slot.method.version
    if unusable := [value for value in values if not abs(value) < LARGEST]:
        reason = f"It reported {unusable[0]}, which cannot be plotted or compared."
        # Leaving out only those samples would bias the rest.
        status = Status.SKIPPED if all(map(math.isnan, unusable)) else Status.FAILED
        return Cell(
            slot,
            Measurement(slot.series, status, version=version, reason=reason),
            (),
            status.is_failure,
            reason,
        )
    measurement = Measurement(slot.series, Status.OK, statistics.median(values), tuple(values), version)
    if not slot.inverse:
        return Cell(slot, measurement, values, False, "", number)
    if min(values) < 1 / LARGEST:
        reason = f"It reported {min(values)}, and asv is given reciprocals where higher is better."
        return Cell(slot, measurement, (), min(values) == 0, reason)
    return Cell(slot, measurement, [1 / value for value in values], False, "")
