"""Tells the user how a sweep goes, and sums it up in an exit code."""

import sys
from collections import Counter
from collections.abc import Iterator
from types import TracebackType
from typing import Self

from tqdm import tqdm

from asv_adapter import messages
from asv_adapter.errors import Exit
from asv_adapter.measure.sweep import Outcome
from asv_adapter.project.project import Project
from asv_adapter.records import Status
from asv_adapter.report import run as report
from asv_adapter.report.cells import counted, short
from asv_adapter.series import translation
from asv_adapter.series.summaries import Summary
from asv_adapter.series.translation import Translator
from asv_adapter.suites.digests import file_of

# tqdm's own thread would wake while a benchmark runs.
tqdm.monitor_interval = 0


class Progress:
    """A bar with the time left on a terminal, and plain lines elsewhere."""

    def __init__(self, total: int, project: Project) -> None:
        self._local_log = project.env_dir / messages.LOCAL_LOG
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

    def done(self, outcome: Outcome, translator: Translator, remark: str) -> None:
        self.tally["visited" if outcome.complete else "late"] += 1
        self.tally["methods"] += len(outcome.summaries)
        self._bar.update()
        if not outcome.complete and not outcome.measured:
            return
        unbuilt = outcome.build_failure if not outcome.measured else None
        if unbuilt:
            kind, state = "build", "did not build"
        elif outcome.measured:
            kind, state = "measured", f"measured {counted(outcome.measured, 'method')}"
        elif outcome.same_build_as:
            kind, state = "same", f"same build as {short(outcome.same_build_as)}"
        else:
            kind, state = "stored", "already stored"
        self.tally[kind] += 1
        position = f"[{self.tally['visited']}/{self._bar.total}] " if self._bar.disable else ""
        details = (
            [report.indented(self._briefly_if_told(unbuilt))]
            if unbuilt
            else list(self._problems(outcome, translator))
        )
        if not outcome.new_runs and (
            unbuilt or any(summary.failures for summary in outcome.summaries.values())
        ):
            details += self._once(f"  The messages of failures on this machine are in {self._local_log}")
        for key, (then, now) in outcome.edited_inputs.items():
            details += self._once(report.edited_input(file_of(key), then, now))
        self.tell("\n".join([f"{position}{short(outcome.commit)}  {state}  ({remark})", *details]))

    def _problems(self, outcome: Outcome, translator: Translator) -> Iterator[str]:
        problems: dict[tuple[Status, str, bool], list[str]] = {}
        fresh = {run.method.id for run in outcome.new_runs}
        for summary in outcome.summaries.values():
            if summary.outcome.status is not Status.OK:
                # Once its values are there, an attempt that failed on another day does not fail this run.
                counts = summary.method.id in fresh or not summary.is_settled
                problems.setdefault(
                    (summary.outcome.status, messages.in_full(summary.outcome), counts), []
                ).append(summary.method.id)
            elif _has_unusable_values(summary):
                for _, found in translator.measurements(summary):
                    if found.reason not in ("", translation.NOT_REPORTED):
                        problems.setdefault((found.status, found.reason, True), []).append(found.series.title)
            for entry in summary.reports:
                for metric in entry.out_of_bounds:
                    self.tally["bounds"] += 1
                    yield report.out_of_bounds(entry.name, metric)
        for (status, reason, counts), names in problems.items():
            self.tally["failed"] += len(names) * (status.is_failure and counts)
            kept = "" if counts else "\nThat was a later attempt. The values from before it are kept."
            yield report.problem(status, names, self._briefly_if_told(reason) + kept)

    def _once(self, line: str) -> list[str]:
        told = line in self._reasons
        self._reasons.add(line)
        return [] if told else [line]

    def _briefly_if_told(self, reason: str) -> str:
        told = reason in self._reasons
        self._reasons.add(reason)
        return reason.partition("\n")[0] if told else reason

    @property
    def exit_code(self) -> Exit:
        if self.tally["bounds"]:
            return Exit.WORSE
        return Exit.FAILED if self.tally["failed"] or self.tally["build"] else Exit.DONE


def _has_unusable_values(summary: Summary) -> bool:
    return not all(own.is_usable for entry in summary.reports for own in entry.columns)
