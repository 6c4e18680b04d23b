"""Ranks ops or functions by the time that they added between two commits."""

import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from statistics import median
from typing import NamedTuple

from asv_adapter.profile.functions import Function
from asv_adapter.profile.model import Profile, Subject

FunctionRuns = Sequence[Mapping[str, Function]]


class CostChange(NamedTuple):
    name: str
    detail: str
    """A node's op, or a function's file and line."""
    old_micros: float
    new_micros: float
    old_runs: float
    new_runs: float
    added_with_callees_micros: float | None = None
    caller: str = ""
    in_changed_file: bool = False

    @property
    def added_micros(self) -> float:
        return self.new_micros - self.old_micros


class Ranking(NamedTuple):
    subject: Subject
    changes: Sequence[CostChange]
    """Most added first."""

    @property
    def old_micros(self) -> float:
        return sum(change.old_micros for change in self.changes)

    @property
    def new_micros(self) -> float:
        return sum(change.new_micros for change in self.changes)


class Explanation(NamedTuple):
    method: str
    old: str
    new: str
    files: Sequence[str]
    """Those that differ between the two commits."""
    ranking: Ranking | None = None
    reason: str = ""
    """Why there is no ranking."""


def _ranked(subject: Subject, changes: Iterable[CostChange]) -> Ranking:
    return Ranking(subject, sorted(changes, key=lambda change: (-change.added_micros, change.name)))


def rank_ops(old: Sequence[Profile], new: Sequence[Profile], by_op: bool = False) -> Ranking:
    """Compare medians over all traced steps: one stalled step would lead a ranking of means."""
    ops: dict[str, str] = {}

    def medians(profiles: Sequence[Profile]) -> dict[str, tuple[float, float]]:
        samples: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for profile in profiles:
            for name, node in profile.nodes.items():
                if node.steps:
                    ops[name] = node.fused_kernel or node.op
                    samples[name] += [(cost.micros, cost.runs) for cost in node.steps.values()]
        sums: dict[str, tuple[float, float]] = defaultdict(lambda: (0, 0))
        for name, steps in samples.items():
            key = ops[name] if by_op else name
            micros, runs = map(median, zip(*steps, strict=True))
            sums[key] = (sums[key][0] + micros, sums[key][1] + runs)
        return sums

    before, after = medians(old), medians(new)
    changes = [
        CostChange(
            name, "" if by_op else ops[name], before[name][0], after[name][0], before[name][1], after[name][1]
        )
        for name in {*before, *after}
    ]
    return _ranked(Subject.OPS, changes)


def rank_functions(old: FunctionRuns, new: FunctionRuns, files: Collection[str] = ()) -> Ranking:
    """Compare each function's own time, with the built-ins that it calls, as the median over runs."""
    functions = {title: function for run in (*old, *new) for title, function in run.items()}
    # A changed `src/demo/core.py` is installed as `demo/core.py`, but `demo/types.py` is not `types`.
    endings = {
        "/".join(parts[n:]) for parts in (file.split("/") for file in files) for n in range(len(parts))
    }
    endings -= {f"{module}.py" for module in sys.stdlib_module_names}
    changed = {title for title, function in functions.items() if f"{function.module}.py" in endings}

    def both(title: str, value: Callable[[Function], float]) -> tuple[float, float]:
        before, after = (
            median(value(run[title]) if title in run else 0 for run in runs) for runs in (old, new)
        )
        return before, after

    def added_under(title: str, caller: str) -> float:
        before, after = both(title, lambda function: function.callers_s.get(caller, 0))
        return after - before

    # The caller under which each function added most.
    main_callers = {
        title: max(sorted(callers), key=lambda caller: added_under(title, caller))
        for title, function in functions.items()
        if (callers := function.callers_s.keys() - {title})
    }

    def caller_of(title: str) -> str:
        """Follow the main callers to a changed file, or else settle for the nearest that is Python."""
        chain = {title: None}
        while (title := main_callers.get(title, title)) not in chain:
            if title in changed:
                return title
            chain[title] = None
        return next((caller for caller in list(chain)[1:] if functions[caller].module), "")

    def change(title: str, function: Function) -> CostChange:
        old_total, new_total = both(
            title, lambda function: max(function.total_s * 1e6, _own_micros(function))
        )
        return CostChange(
            title,
            f"{function.module}.py:{function.line}" if function.line and "<" not in function.module else "",
            *both(title, _own_micros),
            *both(title, lambda function: function.calls),
            new_total - old_total,
            caller_of(title),
            title in changed,
        )

    listed = {
        title: function for title, function in functions.items() if function.module or function.calls > 0
    }
    return _ranked(Subject.FUNCTIONS, (change(title, function) for title, function in listed.items()))


def _own_micros(function: Function) -> float:
    return (function.own_s + sum(timing.own_s for timing in function.built_ins.values())) * 1e6
