"""`list`: the methods and their known series, from the catalog. Imports no suite."""

from collections.abc import Iterator
from typing import NamedTuple

from asv_adapter.project.project import Project
from asv_adapter.project.scanning import scan
from asv_adapter.project.settings import SHOWN_DIGITS, Suite
from asv_adapter.records import Kind, Method, Series
from asv_adapter.series import translation
from asv_adapter.series.freshness import is_catalogued
from asv_adapter.series.present import Present
from asv_adapter.series.selection import Selection
from asv_adapter.store.reading import Reader


class ListedMethod(NamedTuple):
    method: str
    version: str
    series: list[Series]


def listed_methods(project: Project, selection: Selection) -> Iterator[ListedMethod]:
    present = Reader.of(project, lambda damage: None, dry_run=True).present
    for suite in project.suites.values():
        current = is_catalogued(project, present.catalog, suite)
        methods = present.catalog.of_suite(suite.key)
        if not current:
            methods = _as_edited(project, present, suite, methods)
        for method in methods:
            if selection.has_method(method, present.translator):
                series = [slot.series for slot in present.translator.known_slots(method)]
                own = present.judge(method, {})[0].version
                version = f"{own[:SHOWN_DIGITS]} {method.arguments}".strip() if current else ""
                yield ListedMethod(
                    method.id, version, [s for s in series if not translation.is_placeholder(s)]
                )


def _as_edited(project: Project, present: Present, suite: Suite, known: list[Method]) -> list[Method]:
    """Add what can be seen of methods that no worker has listed yet."""
    if suite.handwritten:
        names = sorted(present.translator.handwritten.keys() - {method.family for method in known})
        known = known + [Method(name, Kind.ASV, suite.key, "", name, "") for name in names]
    elif suite.path:
        seen = {f"{method.owner}.{method.family}" for method in known}
        scanned = (f"{suite.name}.{name}".rpartition(".") for name in scan(project.root / suite.path).methods)
        found = (
            Method(f"{owner}.{name}", Kind.PYTHON, suite.key, owner, name, "") for owner, _, name in scanned
        )
        known = known + [method for method in found if method.id not in seen]
    return known or [Method(f"{suite.name}.*", Kind.NATIVE, suite.key, suite.name, "*", "")]
