"""Executes a benchmark method under cProfile, and leaves everything of ours out of the result."""

from __future__ import annotations

import cProfile
import inspect
import marshal
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from types import CodeType
from typing import Any

from .tracing import Tracer

FUNCTIONS_FILE = "functions.pstats"
# Not this very folder: a suite may import `Benchmark` from a copy that its environment holds.
GUEST = os.path.join("", "asv_adapter", "guest", "")
TENSORFLOW_BENCHMARK = os.path.join("tensorflow", "python", "platform", "benchmark.py")

Function = tuple[str, int, str]
Cost = list[float]  # As in pstats: calls, primitive calls, own seconds, total seconds.


def run_profiled(call: Callable[[], object], folder: str) -> None:
    """Write `functions.pstats`, even if `call` raises, and a trace for each `run_op_benchmark`."""
    os.makedirs(folder, exist_ok=True)
    profiler = cProfile.Profile()
    with Tracer() as tracer:
        try:
            profiler.runcall(call)
        finally:
            graph = CallGraph(profiler.getstats())
            graph.remove_plumbing()
            with open(os.path.join(folder, FUNCTIONS_FILE), "wb") as file:
                marshal.dump(graph.as_pstats(), file)
    tracer.write(folder)


def _namer(entries: Iterable[Any]) -> Callable[[CodeType | str], Function]:
    """Functions get their qualified names, which tell two `__init__` apart once their lines have moved."""
    holders = {
        id(constant): entry.code
        for entry in entries
        for constant in getattr(entry.code, "co_consts", ())
        if isinstance(constant, CodeType) and entry.code.co_flags & inspect.CO_OPTIMIZED
    }

    def name(code: CodeType) -> str:
        # Before 3.11, a code object knows only its own name.
        holder = f"{name(holders[id(code)])}.<locals>." if id(code) in holders else ""
        return getattr(code, "co_qualname", holder + code.co_name)

    return lambda code: (
        ("~", 0, code) if isinstance(code, str) else (code.co_filename, code.co_firstlineno, name(code))
    )


def _cost(entry: Any) -> Cost:
    return [entry.callcount, entry.callcount - entry.reccallcount, entry.inlinetime, entry.totaltime]


def _add(total: Cost, cost: Cost, factor: float = 1) -> None:
    total[:] = [max(0, a + b * factor) for a, b in zip(total, cost)]


def _is_ours(function: Function) -> bool:
    return GUEST in function[0]


def _is_bookkeeping(function: Function) -> bool:
    """Whether nothing that the function calls is the user's work.

    TensorFlow's `report_benchmark` reads the source of the whole stack, which can outweigh the method.
    """
    name = function[2].rpartition(".")[2]
    if _is_ours(function):
        return name in ("report_benchmark", Tracer.prepare_call.__name__)
    return name == "report_benchmark" and function[0].endswith(TENSORFLOW_BENCHMARK)


class CallGraph:
    def __init__(self, entries: list[Any]) -> None:
        function_of = _namer(entries)
        self.costs: dict[Function, Cost] = defaultdict(lambda: [0, 0, 0, 0])
        self.callers: dict[Function, dict[Function, Cost]] = defaultdict(dict)
        self.callees: dict[Function, set[Function]] = defaultdict(set)
        for entry in entries:
            caller = function_of(entry.code)
            _add(self.costs[caller], _cost(entry))
            for call in entry.calls or ():
                self._link(caller, function_of(call.code), _cost(call))

    def _link(self, caller: Function, callee: Function, cost: Cost, factor: float = 1) -> None:
        _add(self.callers[callee].setdefault(caller, [0, 0, 0, 0]), cost, factor)
        self.callees[caller].add(callee)

    def _remove(self, function: Function) -> None:
        for callee in self.callees.pop(function, ()):
            del self.callers[callee][function]
        for caller in self.callers.pop(function, ()):
            self.callees[caller].discard(function)
        del self.costs[function]

    def _reach(self, starts: Iterable[Function], barred: set[Function]) -> set[Function]:
        reached = set(starts) - barred
        pending = list(reached)
        while pending:
            fresh = self.callees[pending.pop()] - reached - barred
            reached |= fresh
            pending += fresh
        return reached

    def _refund(self, function: Function, seconds: float, path: frozenset[Function]) -> None:
        """Take time out of the totals of a function's callers, in proportion to their calls."""
        callers = {caller: cost for caller, cost in self.callers[function].items() if caller not in path}
        whole = sum(cost[3] for cost in callers.values())
        for caller, cost in callers.items():
            share = seconds * cost[3] / whole if whole else 0
            if share > 1e-6:
                _add(cost, [0, 0, 0, share], -1)
                _add(self.costs[caller], [0, 0, 0, share], -1)
                self._refund(caller, share, path | {caller})

    def remove_plumbing(self) -> None:
        bookkeeping = {function for function in self.costs if _is_bookkeeping(function)}
        below = self._reach(bookkeeping, set())
        roots = [function for function in self.costs if function not in below]
        kept = self._reach(roots, bookkeeping)
        # A generator expression is called by a built-in such as `any`, which the method may use as well.
        gone = {(file, name) for file, _, name in below - kept}
        orphans = {f for f in below if (f[0], f[2].rpartition(".<locals>.")[0]) in gone}
        kept = self._reach(roots, bookkeeping | orphans)
        for function in bookkeeping:
            if kept.intersection(self.callers[function]):
                self._refund(function, self.costs[function][3], frozenset(bookkeeping))
        for function in set(self.costs) - kept:
            for callee in self.callees[function] & kept:
                _add(self.costs[callee], self.callers[callee][function], -1)
            self._remove(function)
        for function in [f for f in self.costs if _is_ours(f) or "_lsprof.Profiler" in f[2]]:
            self._bypass(function)

    def _bypass(self, function: Function) -> None:
        """Drop one of our wrappers and its built-ins, and hand its other calls to its callers."""
        callers = {caller: cost for caller, cost in self.callers[function].items() if caller != function}
        calls = sum(cost[0] for cost in callers.values())
        for callee in self.callees[function] - {function}:
            cost = self.callers[callee][function]
            if callee[0] == "~":
                _add(self.costs[callee], cost, -1)
                continue
            for caller, share in callers.items():
                self._link(caller, callee, cost, share[0] / calls if calls else 0)
        self._remove(function)

    def as_pstats(self) -> dict[Function, tuple[Any, ...]]:
        def row(cost: Cost) -> tuple[int, int, float, float]:
            return round(cost[0]), round(cost[1]), cost[2], cost[3]

        stats = {}
        for function, cost in self.costs.items():
            calls, primitive, own, total = row(cost)
            if calls:
                callers = {caller: row(edge) for caller, edge in self.callers[function].items()}
                # pstats puts the primitive calls first for a function, and second for its callers.
                stats[function] = (primitive, calls, own, max(own, total), callers)
        return stats
