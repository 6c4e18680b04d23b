"""The catalog: each method, and the series that it has reported.

asv must know its benchmarks before it runs them, and entry names exist only afterwards. So names
are learned from executions, and kept in a file that is meant to be checked in.
"""

import json
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from asv_adapter.codec import DAMAGE
from asv_adapter.errors import UserError
from asv_adapter.files import conflict_sides, write_atomically
from asv_adapter.records import Direction, Kind, Method, default_name
from asv_adapter.series.summaries import Report, Summary

VERSION = 1
# Names that a method no longer reports are kept for old commits and other machines, up to this many.
MAX_ABSENT_NAMES = 32


@dataclass
class MethodFacts:
    """What has been learned of one version of a method."""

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
    cache: dict[Any, Any] = field(default_factory=dict, compare=False, repr=False)
    """For what follows from these facts. It is emptied when they change."""

    def name_of(self, report: Report) -> str:
        if report.position in self.varying:
            return f"{default_name(self.method)} (report {report.position})"
        return report.name

    def learn(self, summary: Summary) -> list[str]:
        """Take in a new run, and return what the user should hear of it."""
        messages = [
            f"report {position} has another name in every run, so it is tracked by position"
            for position in self._notice_varying_names(summary)
        ]
        before, present = list(self.series), self._add_names(summary)
        self._notice_units(summary)
        absent = [name for name in before if name not in present]
        if before and summary.samples:
            messages += _mention("reported new names", present - set(before))
            messages += _mention("did not report", absent)
            for name in absent[:-MAX_ABSENT_NAMES]:
                del self.series[name]
            self.not_seconds = [name for name in self.not_seconds if name in self.series]
        self.cache.clear()
        return messages

    def catch_up(self, summary: Summary) -> None:
        """Stored runs may have come without the catalog that learned from them."""
        if not self.series and summary.reports and not summary.has_imports:
            self.learn(summary)
        self._notice_units(summary)

    def _add_names(self, summary: Summary) -> set[str]:
        for report in summary.reports:
            quantities = {column.quantity: column.direction for column in report.columns}
            self.series.setdefault(self.name_of(report), {}).update(quantities)
        return set(map(self.name_of, summary.reports))

    def _notice_units(self, summary: Summary) -> None:
        for report in summary.reports:
            if report.outlasts_call and (name := self.name_of(report)) not in self.not_seconds:
                self.not_seconds.append(name)
                self.cache.clear()

    def _notice_varying_names(self, summary: Summary) -> list[int]:
        reports = summary.reports
        unique = Counter(report.position for report in reports if report.count == 1)
        length = max((report.position for report in reports), default=0)
        if summary.samples < 2 or sum(report.count for report in reports) != length * summary.samples:
            return []
        positions = sorted(
            p for p, count in unique.items() if count == summary.samples and p not in self.varying
        )
        for report in reports:
            if report.position in positions:
                self.series.pop(report.name, None)
        self.varying = sorted(self.varying + positions)
        return positions

    def encode(self) -> dict[str, Any]:
        fields = {
            **self.method._replace(id="", source="")._asdict(),
            **vars(self),
            "method": None,
            "cache": None,
        }
        fields["first_arguments"] = (
            self.first_arguments if self.first_arguments != self.method.arguments else ""
        )
        return {key: value for key, value in fields.items() if value}

    @classmethod
    def decode(cls, method_id: str, fields: dict[str, Any]) -> Self:
        given = {name: fields.get(name, "") for name in Method._fields}
        method = Method(**{**given, "id": method_id, "kind": Kind(fields["kind"])})
        return cls(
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


def _mention(what: str, names: Iterable[str]) -> list[str]:
    listed = sorted(names)
    more = f" and {len(listed) - 3} more" if len(listed) > 3 else ""
    return [f"{what}: {', '.join(listed[:3])}{more}"] if listed else []


class SuiteState(NamedTuple):
    """The working-tree files that a suite's methods were read from, and a digest of them and its settings."""

    files: list[str]
    digest: str


@dataclass
class Catalog:
    path: Path
    suites: dict[str, SuiteState] = field(default_factory=dict)
    methods: dict[str, MethodFacts] = field(default_factory=dict)
    _unlisted: dict[tuple[str, str], MethodFacts] = field(default_factory=dict)
    _saved: bytes = b""

    @classmethod
    def load(cls, path: Path) -> Self:
        catalog = cls(path)
        if not path.exists():
            return catalog
        catalog._saved = path.read_bytes()
        sides = conflict_sides(catalog._saved)
        try:
            for data in map(json.loads, sides):
                if data["version"] != VERSION:
                    raise UserError(
                        f"{path} has format version {data['version']}. Upgrade asv-adapter to read it."
                    )
                for key, state in data["suites"].items():
                    # Each side of a conflict may describe another state of the suite.
                    first = catalog.suites.setdefault(key, SuiteState(**state))
                    catalog.suites[key] = first if first == SuiteState(**state) else first._replace(digest="")
                for key, fields in data["methods"].items():
                    if key not in catalog.methods or not catalog.methods[key].series:
                        catalog.methods[key] = MethodFacts.decode(key, fields)
        except DAMAGE as error:
            raise UserError(
                f"The catalog {path} is damaged ({error!r:.100}). "
                "Restore it from git, or delete it and it is learned again."
            ) from None
        return catalog

    def encode(self) -> bytes:
        # One line per suite and per method: short diffs, and json's fast encoder.
        def lines(items: Iterable[tuple[str, Any]]) -> str:
            return ",".join(f"\n  {json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(items))

        suites = lines((key, state._asdict()) for key, state in self.suites.items())
        methods = lines((key, facts.encode()) for key, facts in self.methods.items())
        return f'{{"version": {VERSION},\n"suites": {{{suites}\n}},\n"methods": {{{methods}\n}}}}\n'.encode()

    def save(self) -> None:
        encoded = self.encode()
        if encoded != self._saved.replace(b"\r\n", b"\n") and (self.methods or self._saved):
            write_atomically({self.path: encoded})
            self._saved = encoded

    def facts(self, method: Method) -> MethodFacts:
        """A method or a version that the catalog lacks gets facts that are not saved."""
        listed = self.methods.get(method.id)
        if listed and listed.method.version == method.version:
            return listed
        if (key := (method.id, method.version)) not in self._unlisted:
            first = listed.first_arguments if listed else method.arguments
            self._unlisted[key] = MethodFacts(method, first_arguments=first)
        return self._unlisted[key]

    def of_suite(self, key: str) -> list[Method]:
        return [facts.method for facts in self.methods.values() if facts.method.suite == key]

    def replace_suite(self, key: str, state: SuiteState, methods: Iterable[MethodFacts]) -> None:
        self.methods = {name: facts for name, facts in self.methods.items() if facts.method.suite != key}
        self.methods |= dict(sorted({facts.method.id: facts for facts in methods}.items()))
        self.suites[key] = state

    def keep_suites(self, keys: Collection[str]) -> None:
        """Forget the others, unless one of these has yet to be listed and may be where they have moved."""
        if keys and self.suites.keys() >= set(keys):
            self.suites = {key: state for key, state in self.suites.items() if key in keys}
            self.methods = {name: facts for name, facts in self.methods.items() if facts.method.suite in keys}
