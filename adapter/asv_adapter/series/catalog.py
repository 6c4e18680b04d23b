"""The catalog: each method, and the series that it has reported.

asv must know its benchmarks before it runs them, and entry names exist only afterwards. So names
are learned from executions, and kept in a file that is meant to be checked in.
"""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from asv_adapter.errors import UserError
from asv_adapter.files import write_atomically
from asv_adapter.records import Direction, Entry, Execution, Kind, Method, Metric, Status

VERSION = 1
# Names that a method no longer reports are kept for old commits and other machines, up to this many.
MAX_ABSENT_NAMES = 32
RATE_UNITS = {"metric:items_per_second": "items/s", "metric:bytes_per_second": "B/s", "throughput": "MB/s"}
# time.time() and the worker's clock may disagree a little, and the first ticks coarsely on Windows.
CLOCK_SLACK = 1.02


class Quantity(NamedTuple):
    key: str
    value: float
    direction: Direction


def quantities(entry: Entry) -> Iterator[Quantity]:
    """The numbers of an entry, and which way each is better as far as the entry says."""
    for key, value in (
        ("wall_time", entry.wall_time),
        ("cpu_time", entry.cpu_time),
        ("throughput", entry.throughput),
    ):
        # Zero is the proto's "unset", and -1 is TensorFlow's.
        if value != 0 and not value < 0:
            yield Quantity(key, value, Direction.HIGHER if key in RATE_UNITS else Direction.LOWER)
    seen: Counter[str] = Counter()
    for metric in entry.metrics:
        seen[metric.name] += 1
        yield Quantity(
            f"metric:{_numbered(metric.name, seen[metric.name])}", metric.value, _direction(metric)
        )
    for key, extra in entry.extras.items():
        if not isinstance(extra, str):
            yield Quantity(f"extra:{key}", extra, Direction.UNKNOWN)


def _direction(metric: Metric) -> Direction:
    if (metric.min_value is None) != (metric.max_value is None):
        return Direction.HIGHER if metric.max_value is None else Direction.LOWER
    return Direction.HIGHER if f"metric:{metric.name}" in RATE_UNITS else Direction.UNKNOWN


def _numbered(name: str, occurrence: int) -> str:
    return name if occurrence == 1 else f"{name} #{occurrence}"


@dataclass
class Known:
    """What has been learned of one method."""

    method: Method
    series: dict[str, dict[str, Direction]] = field(default_factory=dict)
    """The quantities of each name. Empty until the method has run."""
    first_arguments: str = ""
    """Later arguments make other series, since asv has one version for all cases of a family."""
    not_seconds: list[str] = field(default_factory=list)
    varying: list[int] = field(default_factory=list)
    """The positions of reports whose names change from run to run."""
    since: str = ""
    """For a suite that comes from the commit: the commit that set `method.version`."""

    def named_entries(self, execution: Execution) -> Iterator[tuple[str, Entry]]:
        """Each entry under a name of its own."""
        taken: Counter[str] = Counter()
        for position, entry in enumerate(execution.entries, 1):
            name = f"{self.default_name} (report {position})" if position in self.varying else entry.name
            while taken[name]:
                taken[name] += 1
                name = _numbered(name, taken[name])
            taken[name] += 1
            yield name, entry

    @property
    def default_name(self) -> str:
        """What TensorFlow calls an entry that is given no name."""
        return default_name(self.method)

    def learn(self, executions: Sequence[Execution]) -> list[str]:
        """Take in executions from one build, and return what the user should hear of them."""
        succeeded = [execution for execution in executions if execution.status is Status.OK]
        messages = self._notice_varying_names(succeeded)
        before, present = list(self.series), {}
        for execution in succeeded:
            for name, entry in self.named_entries(execution):
                present[name] = True
                self.series.setdefault(name, {}).update({q.key: q.direction for q in quantities(entry)})
        self.notice_units(succeeded)
        absent = [name for name in before if name not in present]
        if before and succeeded:
            messages += _mention("reported new names", present.keys() - set(before))
            messages += _mention("did not report", absent)
            for name in absent[:-MAX_ABSENT_NAMES]:
                del self.series[name]
            self.not_seconds = [name for name in self.not_seconds if name in self.series]
        return messages

    def notice_units(self, executions: Iterable[Execution]) -> None:
        """A wall_time that is longer than the call which reported it cannot be in seconds."""
        for execution in executions:
            longest = math.inf if execution.elapsed_s is None else execution.elapsed_s * CLOCK_SLACK
            for name, entry in self.named_entries(execution):
                if longest < entry.wall_time < math.inf and name not in self.not_seconds:
                    self.not_seconds.append(name)

    def _notice_varying_names(self, executions: Sequence[Execution]) -> list[str]:
        reports = [[entry.name for entry in execution.entries] for execution in executions]
        if len(reports) < 2 or len(set(map(len, reports))) > 1:
            return []
        seen = Counter(name for names in reports for name in set(names))
        positions = [
            position
            for position, names in enumerate(zip(*reports, strict=True), 1)
            if position not in self.varying and all(seen[name] == 1 for name in names)
        ]
        for position in positions:
            for names in reports:
                self.series.pop(names[position - 1], None)
        self.varying = sorted(self.varying + positions)
        return [
            f"report {position} has another name in every run, so it is tracked by position"
            for position in positions
        ]


def default_name(method: Method) -> str:
    if method.kind is Kind.PYTHON:
        return method.owner.rpartition(".")[2] + method.id[len(method.owner) :]
    return method.id.removeprefix(f"{method.owner}.") if method.kind is Kind.NATIVE else method.id


def _mention(what: str, names: Iterable[str]) -> list[str]:
    listed = sorted(names)
    more = f" and {len(listed) - 3} more" if len(listed) > 3 else ""
    return [f"{what}: {', '.join(listed[:3])}{more}"] if listed else []


class Listed(NamedTuple):
    """The working-tree files that a suite's methods were last read from."""

    files: list[str]
    digest: str


@dataclass
class Catalog:
    path: Path
    suites: dict[str, Listed] = field(default_factory=dict)
    methods: dict[str, Known] = field(default_factory=dict)
    _unlisted: dict[str, Known] = field(default_factory=dict)
    _saved: bytes = b""

    @classmethod
    def load(cls, path: Path) -> Self:
        catalog = cls(path)
        if not path.exists():
            return catalog
        try:
            data = json.loads(path.read_bytes())
            if data["version"] != VERSION:
                raise UserError(
                    f"{path} has format version {data['version']}. Upgrade asv-adapter to read it."
                )
            catalog.suites = {key: Listed(**listed) for key, listed in data["suites"].items()}
            catalog.methods = {key: _decode(key, fields) for key, fields in data["methods"].items()}
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise UserError(
                f"The catalog {path} is damaged ({error!r:.100}). After a merge conflict take either side; "
                "otherwise restore it from git, or delete it and it is learned again."
            ) from None
        catalog._saved = catalog.encode()
        return catalog

    def encode(self) -> bytes:
        # One line per suite and per method: short diffs, and json's fast encoder.
        def lines(items: Iterable[tuple[str, Any]]) -> str:
            return ",".join(f"\n  {json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(items))

        suites = lines((key, listed._asdict()) for key, listed in self.suites.items())
        methods = lines((key, _encode(known)) for key, known in self.methods.items())
        return f'{{"version": {VERSION},\n"suites": {{{suites}\n}},\n"methods": {{{methods}\n}}}}\n'.encode()

    def save(self) -> None:
        encoded = self.encode()
        if encoded != self._saved and (self.methods or self._saved):
            write_atomically({self.path: encoded})
            self._saved = encoded

    def known(self, method: Method) -> Known:
        """What is known of the method. One that the catalog lacks gets a record that is not saved."""
        known = self.methods.get(method.id) or self._unlisted.get(method.id)
        return known or self._unlisted.setdefault(method.id, Known(method, first_arguments=method.arguments))

    def of_suite(self, key: str) -> list[Known]:
        return [known for known in self.methods.values() if known.method.suite == key]


def _encode(known: Known) -> dict[str, Any]:
    fields = {**known.method._replace(id="", source="")._asdict(), **vars(known), "method": None}
    fields["first_arguments"] = (
        known.first_arguments if known.first_arguments != known.method.arguments else ""
    )
    return {key: value for key, value in fields.items() if value}


def _decode(key: str, fields: dict[str, Any]) -> Known:
    method = Method(
        **{**{name: fields.get(name, "") for name in Method._fields}, "id": key, "kind": Kind(fields["kind"])}
    )
    return Known(
        method,
        {
            name: {q: Direction(d) for q, d in found.items()}
            for name, found in fields.get("series", {}).items()
        },
        fields.get("first_arguments", method.arguments),
        list(fields.get("not_seconds", ())),
        list(fields.get("varying", ())),
        str(fields.get("since", "")),
    )
