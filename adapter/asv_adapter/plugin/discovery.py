"""What stock asv is offered at discovery: the catalog's series, as its command line selects them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from asv.console import log

from asv_adapter.measure.runner import Runner
from asv_adapter.project.project import Project
from asv_adapter.records import Definition, Direction, Method, MethodRun, default_name
from asv_adapter.series import naming
from asv_adapter.series.freshness import is_catalogued
from asv_adapter.series.translation import Slot
from asv_adapter.store.writing import Store
from asv_adapter.suites.source import Sampling

# asv's own defaults for a `time_` benchmark.
SAMPLES = 10
PATIENCE_S = 20.0


@dataclass(frozen=True)
class Rounds:
    count: int
    sampling: Sampling
    number: int

    @classmethod
    def of(cls, command: str, args: Any, samples: int | None) -> Self:
        attributes = getattr(args, "attribute", None) or {}
        if getattr(args, "quick", False) or command == "Profile":
            return cls(1, Sampling(1), 1)
        # A second round costs a second import, and gains something only between commits.
        interleaved = getattr(args, "interleave_rounds", False) is not False
        count = int(attributes.get("rounds", 2 if interleaved else 1))
        repeat = attributes.get("repeat")
        if repeat:
            sampling = Sampling(int(repeat if isinstance(repeat, int) else repeat[1]))
        elif samples:
            sampling = Sampling(-(-samples // count))
        else:
            sampling = Sampling(SAMPLES // min(count, 2), PATIENCE_S / min(count, 2))
        return cls(count, sampling, int(attributes.get("number") or 1))


class Discovery:
    def __init__(self, project: Project, store: Store, command: str, args: Any, rounds: Rounds) -> None:
        self._project, self._store, self._command, self._rounds = project, store, command, rounds
        self._profiled: str | None = args.benchmark if command == "Profile" else None
        bench = self._profiled or getattr(args, "bench", None) or []
        self.patterns: list[str] = [bench] if isinstance(bench, str) else bench
        self._methods: list[Method] = []
        self.slots: dict[str, list[Slot]] = {}

    def learn(self, runner: Runner) -> Iterator[MethodRun]:
        """Execute, once, each selected method whose names are not known yet."""
        catalog = self._store.catalog
        self._methods = []
        for suite in self._project.suites.values():
            if suite.handwritten:
                continue
            trusted = suite.path and is_catalogued(self._project, catalog, suite)
            methods = catalog.of_suite(suite.key) if trusted else runner.methods(suite)
            self._methods += methods
            unknown = [m for m in methods if not catalog.facts(m).series and self._is_selected(m)]
            if unknown and self._command != "Check":
                log.info(f"Learning what {len(unknown)} of the methods in {suite.key} report")
                yield from runner.execute(unknown, Sampling(1))

    def _is_selected(self, method: Method) -> bool:
        """As asv would select it, were its entry named after it."""
        timed, tracked = (naming.benchmark_name(method, prefix, "") for prefix in ("time", "track"))
        names = [f"{name}({naming.label(default_name(method))})" for name in (timed, tracked)]
        # A pattern may go on to name a quantity that is not known yet.
        extends = any(tracked.rpartition(".")[2] + "__" in pattern for pattern in self.patterns)
        found = any(re.search(pattern, name) for pattern in self.patterns for name in names)
        return not self.patterns or extends or found or self._profiled == timed

    def definitions(self) -> list[Definition]:
        slots: dict[str, list[Slot]] = defaultdict(list)
        definitions: dict[str, Definition] = {}
        for method in self._methods:
            for slot in self._store.translator.known_slots(method):
                # `asv continuous` would call any rise in these a regression. They are stored all the same.
                if not (self._command == "Continuous" and slot.series.direction is Direction.UNKNOWN):
                    self._store.translator.define(definitions, slot)
                    slots[slot.benchmark].append(slot)
        self.slots = dict(slots)
        for name, definition in definitions.items():
            definition["rounds"] = self._rounds.count
            source = naming.inert(self._store.tree.source_of(self.slots[name][0].method))
            definition["code"] = source or self._store.reader.listed[0].get(name, {}).get("code", "")
            if not self.param_count(name):
                definition["params"] = definition["param_names"] = []
        return list(definitions.values())

    def param_count(self, name: str) -> int:
        """`asv profile NAME` matches no benchmark with params, so there one series stands for all."""
        single = name == self._profiled and len({slot.method.id for slot in self.slots[name]}) == 1
        return 0 if single else len(self.slots[name])
