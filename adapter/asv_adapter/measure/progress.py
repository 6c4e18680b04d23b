"""Tells the user how a sweep goes, and sums it up in an exit code."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from types import TracebackType
from typing import Self

from tqdm import tqdm

from asv_adapter.errors import Exit
from asv_adapter.measure.sweep import Visited
from asv_adapter.records import Measurement, Status
from asv_adapter.report import run as report
from asv_adapter.report.cells import counted, short
from asv_adapter.series import translation

# tqdm's own thread would wake while a benchmark runs.
tqdm.monitor_interval = 0


class Progress:
    """A bar with the time left on a terminal, and plain lines elsewhere."""

    def __init__(self, total: int) -> None:
        self.tally: Counter[str] = Counter()
        self._reasons: set[str] = set()
        self._bar = tqdm(total=total, unit="commit", file=sys.stderr, disable=None, leave=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._bar.close()

    def tell(self, message: str) -> None:
        self._bar.write(message, file=sys.stderr)

    def expect(self, more: int) -> None:
        self._bar.total = (self._bar.total or 0) + more

    def done(self, visited: Visited, measurements: Sequence[Measurement], remark: str) -> None:
        self.tally["visited" if visited.complete else "late"] += 1
        self.tally["methods"] += len(visited.runs)
        self._bar.update()
        if not visited.complete and not visited.measured:
            return
        unbuilt = visited.build_failure if not visited.measured else None
        if unbuilt:
            kind, state = "build", "did not build"
        elif visited.measured:
            kind, state = "measured", f"measured {counted(visited.measured, 'method')}"
        elif visited.same_build_as:
            kind, state = "same", f"same build as {short(visited.same_build_as)}"
        else:
            kind, state = "stored", "already stored"
        self.tally[kind] += 1
        position = f"[{self.tally['visited']}/{self._bar.total}] " if self._bar.disable else ""
        details = (
            [report.indented(self._briefly_if_told(unbuilt))]
            if unbuilt
            else self._problems(visited, measurements)
        )
        self.tell("\n".join([f"{position}{short(visited.commit)}  {state}  ({remark})", *details]))

    def _problems(self, visited: Visited, measurements: Sequence[Measurement]) -> Iterator[str]:
        outcomes: dict[tuple[Status, str], list[str]] = {}
        for run in visited.runs.values():
            outcomes.setdefault(translation.outcome(run.executions), []).append(run.method.id)
            entries = (entry for execution in run.executions for entry in execution.entries)
            outside = {(e.name, m.name): m for e in entries for m in e.metrics if not m.within_bounds}
            self.tally["bounds"] += len(outside)
            yield from (report.out_of_bounds(name, metric) for (name, _), metric in outside.items())
        succeeded = set(outcomes.pop((Status.OK, ""), ()))
        for found in measurements:
            if found.series.method in succeeded and found.reason not in ("", translation.NOT_REPORTED):
                outcomes.setdefault((found.status, found.reason), []).append(found.series.title)
        for (status, reason), names in outcomes.items():
            self.tally["failed"] += len(names) * status.is_failure
            yield report.problem(status, names, self._briefly_if_told(reason))

    def _briefly_if_told(self, reason: str) -> str:
        told = reason in self._reasons
        self._reasons.add(reason)
        return reason.partition("\n")[0] if told else reason

    @property
    def exit_code(self) -> Exit:
        if self.tally["bounds"]:
            return Exit.WORSE
        return Exit.FAILED if self.tally["failed"] or self.tally["build"] else Exit.DONE
