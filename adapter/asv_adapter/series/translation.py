"""From reported entries to series, and from series to asv's benchmarks and params."""

import json
import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from asv_adapter.project.settings import Settings
from asv_adapter.records import (
    Definition,
    Direction,
    Entry,
    Kind,
    Measurement,
    Method,
    Metric,
    Series,
    Status,
    default_name,
)
from asv_adapter.series import naming
from asv_adapter.series.catalog import Catalog, MethodFacts
from asv_adapter.series.summaries import LARGEST, RATE_UNITS, Column, Summary, column, reports_of

SECONDS_PER = {"seconds": 1.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
SECONDS_PER |= {"milliseconds": 1e-3, "microseconds": 1e-6, "nanoseconds": 1e-9}
NO_UNIT = "unit"
TIMES = ("wall_time", "cpu_time")
NOT_REPORTED = "The method ran, but did not report this."
PLACEHOLDER = "(nothing reported yet)"
# Our workers keep the time limits. asv's own would cover a whole round, and the import.
ASV_TIMEOUT_S = 7 * 24 * 3600


class Slot(NamedTuple):
    """A series, and its place in asv."""

    series: Series
    method: Method
    benchmark: str
    params: tuple[str, ...]
    entry: str = ""
    """The name of the report that feeds it."""
    scale: float = 1.0
    total: bool = False

    @property
    def inverse(self) -> bool:
        """asv takes lower to be better."""
        return self.series.direction is Direction.HIGHER and self.method.kind is not Kind.ASV


class Statistics(Mapping[str, float]):
    """asv's statistics of some samples. Its interval is slow to compute, and seldom wanted."""

    def __init__(self, samples: list[float], number: int = 1) -> None:
        self._samples, self._number = samples, number

    @cached_property
    def _values(self) -> dict[str, float]:
        from asv_runner.statistics import compute_stats

        return dict(compute_stats(self._samples, self._number)[1])

    def __getitem__(self, key: str) -> float:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


class Translator:
    def __init__(self, settings: Settings, catalog: Catalog) -> None:
        self.settings, self.catalog = settings, catalog
        self.handwritten: dict[str, Definition] = {}
        """The project's own benchmarks, as asv_runner defines them."""
        self._has_named_unit_setting = False

    def _slot(
        self, facts: MethodFacts, method: Method, name: str, quantity: str, direction: Direction
    ) -> Slot | None:
        """Where one quantity of one entry goes. None for an extra that is not tracked."""
        direction = facts.series.get(name, {}).get(quantity, direction)
        series = Series(_series_name(facts, method, name), quantity, method.id, "", direction)
        if quantity.startswith("extra:") and not self.settings.tracks_extra(series):
            return None
        usual_unit = "seconds" if quantity in TIMES else RATE_UNITS.get(quantity, NO_UNIT)
        default_unit = NO_UNIT if quantity in TIMES and name in facts.not_seconds else usual_unit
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
        return Slot(series, method, benchmark, (naming.label(series.name),), name, scale, total)

    def known_slots(self, method: Method) -> list[Slot]:
        """The method's series, or a stand-in that can show a failure until it has reported any."""
        if method.kind is Kind.ASV:
            series = handwritten_series(method.id, self.handwritten.get(method.family, {}))
            series = series._replace(direction=self.settings.setting("direction", series) or series.direction)
            return [Slot(series, method, method.family, tuple(json.loads(method.case or "[]")))]
        facts = self.catalog.facts(method)
        if method not in facts.cache:
            found = (
                self._slot(facts, method, n, q, d)
                for n, known in facts.series.items()
                for q, d in known.items()
            )
            facts.cache[method] = [slot for slot in found if slot] or [placeholder(method)]
        slots: list[Slot] = facts.cache[method]
        return slots

    def learn(self, summary: Summary) -> list[str]:
        """Add a new run's names to the catalog, and return what the user should hear."""
        method = summary.method
        if method.kind is Kind.ASV:
            return []
        facts = self.catalog.facts(method)
        doubted = set(facts.not_seconds)
        messages = facts.learn(summary)
        fresh = (name for name in facts.not_seconds if name not in doubted)
        slots = (self._slot(facts, method, name, "wall_time", Direction.LOWER) for name in fresh)
        if any(slot and slot.series.unit == NO_UNIT for slot in slots):
            messages.append(
                "a wall_time is longer than the call took, so it is kept as reported, with no unit"
            )
            if not self._has_named_unit_setting:
                messages[-1] += '. To name its unit, add {"match": REGEX, "unit": "ms"} to "overrides"'
            self._has_named_unit_setting = True
        return [f"{method.id}: {message}." for message in messages]

    def measurements(self, summary: Summary) -> list[tuple[Slot, Measurement]]:
        """Every series of the method: those that it reported, and those that it did not."""
        method = summary.method
        if method.kind is Kind.ASV:
            columns = [(self.known_slots(method)[0], report.columns[0]) for report in summary.reports]
        else:
            columns = self._columns(summary)
        version, outdated = summary.outdated or method.version, bool(summary.outdated)
        found = [(slot, _measurement(slot, own, version, outdated)) for slot, own in columns]
        if columns and summary.has_imports and not summary.platform:
            return found  # An imported file need not hold all that the method reports.
        status, reason = summary.outcome.status, summary.outcome.reason
        if status is Status.OK:
            status, reason = Status.SKIPPED, NOT_REPORTED
        reported = {slot.series for slot, _ in columns}
        for slot in self.known_slots(method):
            if slot.series not in reported and not (columns and is_placeholder(slot.series)):
                lacking = Measurement(slot.series, status, None, (), version, outdated, reason)
                found.append((slot, lacking._replace(in_runs=method.kind is not Kind.ASV)))
        return found

    def out_of_bounds(self, summary: Summary) -> dict[Series, Metric]:
        """For each series that has one, the last sample outside its bounds."""
        facts = self.catalog.facts(summary.method)
        outside = {
            (facts.name_of(r), f"metric:{metric.name}"): metric
            for r in summary.reports
            for metric in r.out_of_bounds
        }
        slots = (slot for slot, _ in self._columns(summary)) if outside else ()
        return {
            slot.series: outside[key]
            for slot in slots
            if (key := (slot.entry, slot.series.quantity)) in outside
        }

    def _columns(self, summary: Summary) -> list[tuple[Slot, Column]]:
        """The samples of each series, in its unit."""
        method, facts = summary.method, self.catalog.facts(summary.method)
        facts.catch_up(summary)
        slots: dict[tuple[str, str], Slot | None] = facts.cache.setdefault((method,), {})
        found: dict[tuple[str, str], tuple[Slot, Column]] = {}
        for report in summary.reports:
            name = facts.name_of(report) if facts.varying else report.name
            for own in report.columns:
                if (key := (name, own.quantity)) not in slots:
                    slots[key] = self._slot(facts, method, name, own.quantity, own.direction)
                if slot := slots[key]:
                    if slot.total or slot.scale != 1 or key in found:
                        earlier = found[key][1].samples if key in found else []
                        samples = (
                            _per_iteration(summary, report.name, own.quantity) if slot.total else own.samples
                        )
                        own = column(
                            own.quantity, own.direction, earlier + [value * slot.scale for value in samples]
                        )
                    found[key] = slot, own
        return list(found.values())

    def define(self, definitions: dict[str, Definition], slot: Slot) -> Definition:
        """Add a translated series to asv's definitions."""
        series, method = slot.series, slot.method
        if "adapter" not in definitions.get(slot.benchmark, {}):
            timed = slot.benchmark.rpartition(".")[2].startswith("time_")
            unit = inverse_unit(series.unit) if slot.inverse else series.unit
            quantity = "" if timed else f" {series.quantity.split(':', 1)[-1]}{' (inverse)' * slot.inverse}"
            about = {"quantity": series.quantity, "unit": series.unit, "direction": series.direction.value}
            definitions[slot.benchmark] = {
                "name": slot.benchmark,
                "pretty_name": naming.inert(naming.family_title(method) + quantity),
                "type": "time" if timed else "track",
                "unit": naming.inert(unit),
                "code": naming.inert(method.source),
                "version": method.version,
                "timeout": ASV_TIMEOUT_S,
                "param_names": ["entry"],
                "params": [[]],
                "adapter": {**about, "kind": method.kind.value, "series": {}},
            }
        definition = definitions[slot.benchmark]
        if slot.params[0] not in definition["adapter"]["series"]:
            definition["adapter"]["series"][slot.params[0]] = [method.id, series.name]
            definition["params"][0].append(slot.params[0])
        return definition


def _per_iteration(summary: Summary, name: str, quantity: str) -> list[float]:
    """Summaries do not keep each sample's iters, so this goes back to the executions."""
    singles = (report for e in summary.executions if e.status is Status.OK for report in reports_of([e]))
    return [
        own.median / _iterations(report.entry)
        for report in singles
        for own in report.columns
        if (report.name, own.quantity) == (name, quantity)
    ]


def _iterations(entry: Entry) -> int:
    return entry.iters if entry.iters > 0 else 1


def _measurement(slot: Slot, own: Column, version: str, outdated: bool) -> Measurement:
    in_runs = slot.method.kind is not Kind.ASV
    if own.is_usable:
        spread = Statistics(own.samples)
        return Measurement(
            slot.series, Status.OK, own.median, own.samples, version, outdated, "", spread, (), in_runs
        )
    # Leaving out only those samples would bias the rest.
    unusable = [value for value in own.samples if not abs(value) < LARGEST]
    status = Status.SKIPPED if all(map(math.isnan, unusable)) else Status.FAILED
    reason = f"It reported {unusable[0]}, which cannot be plotted or compared."
    return Measurement(slot.series, status, None, (), version, outdated, reason, in_runs=in_runs)


def for_asv(slot: Slot, measurement: Measurement) -> Measurement:
    """As asv is to see it: with reciprocals where higher is better."""
    if not slot.inverse or measurement.value is None:
        return measurement
    if (lowest := min(measurement.samples)) < 1 / LARGEST:
        reason = f"It reported {lowest}, and asv is given reciprocals where higher is better."
        status = Status.FAILED if lowest == 0 else Status.SKIPPED
        return measurement._replace(status=status, value=None, samples=(), reason=reason)
    inverted = column("", Direction.LOWER, [1 / value for value in measurement.samples])
    return measurement._replace(
        value=inverted.median, samples=inverted.samples, statistics=Statistics(inverted.samples)
    )


def _series_name(facts: MethodFacts, method: Method, name: str) -> str:
    """Cases share a benchmark, so each needs a name that does not depend on what the others report."""
    if method.kind is Kind.PYTHON and method.case:
        own = default_name(method)
        named_after_case = name == own or name.startswith((f"{own} ", f"{own}."))
        if not named_after_case and name != f"{own.partition('.')[0]}.{method.case}":
            name += f" [{method.case}]"
    return name if method.arguments == facts.first_arguments else f"{name} @{method.arguments}"


def placeholder(method: Method) -> Slot:
    series = Series(
        f"{default_name(method)} {PLACEHOLDER}", "wall_time", method.id, "seconds", Direction.LOWER
    )
    return Slot(series, method, naming.benchmark_name(method, "time", ""), (naming.label(series.name),))


def is_placeholder(series: Series) -> bool:
    return series.name.endswith(PLACEHOLDER)


def handwritten_series(method_id: str, definition: Mapping[str, Any]) -> Series:
    quantity = "wall_time" if definition.get("type") == "time" else "value"
    return Series(method_id, quantity, method_id, definition.get("unit", NO_UNIT), Direction.LOWER)


def inverse_unit(unit: str) -> str:
    amount, per, time = unit.partition("/")
    return f"{time}/{amount}" if per and "/" not in time else f"1/{unit}"
