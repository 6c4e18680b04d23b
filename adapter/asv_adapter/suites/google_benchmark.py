"""Listing and running the benchmarks of a Google Benchmark binary."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from asv_adapter.formats import google_benchmark
from asv_adapter.formats.document import FormatError, read_limited
from asv_adapter.records import Execution, Status
from asv_adapter.suites import launch
from asv_adapter.suites.program import Ending, Program
from asv_adapter.suites.source import Sampling

Runs = dict[str, list[Execution]]

# Starting the binary can cost more than a short benchmark. The size is fixed so that a benchmark
# has the same neighbours at every commit, and small so that an interruption loses little.
BATCH = 25
# std::regex compiles by recursion, and refuses large automata.
MAX_FILTER_CHARACTERS = 8000
# These follow the suite's own arguments, and so win over them.
_FIXED_FLAGS = (
    "--benchmark_format=console",
    "--benchmark_out_format=json",
    "--benchmark_report_aggregates_only=false",
)
_INTERLEAVING = "--benchmark_enable_random_interleaving"


def exact_filter(names: Sequence[str]) -> str:
    """A POSIX extended expression. Those refuse most of what `re.escape` escapes."""
    return "^({})$".format("|".join(re.sub(r"[.\[\\()*+?{|^$]", r"\\\g<0>", name) for name in names))


class GoogleBenchmark:
    def __init__(self, program: Program, isolate: bool) -> None:
        self._program = program
        self._batch = 1 if isolate else BATCH
        self._args = [*program.args, *_FIXED_FLAGS]
        # A crash is traced to its benchmark by the order of the rows. Releases before 1.5.4 refuse
        # this flag, so it is given only to undo the suite's own setting.
        if _INTERLEAVING in program.args or self._flag("enable_random_interleaving") is not None:
            self._args.append(f"{_INTERLEAVING}=false")

    @cached_property
    def listed(self) -> Counter[str] | Execution:
        """How often each name is registered, in the order of running; or why that is unknown."""
        # TensorFlow's main runs its unit tests unless it is given a filter.
        ending, lines = self._list(self._flag("filter") or ".")
        if ending.status is Status.OK:
            # Whatever it prints when nothing matches is a banner, and no name.
            lines -= self._list("^$")[1]
        if ending.status is not Status.OK or not lines:
            return ending.failure("It lists no benchmarks. Check its --benchmark_ arguments.")
        return lines

    def _list(self, pattern: str) -> tuple[Ending, Counter[str]]:
        flags = [f"--benchmark_filter={pattern}", "--benchmark_list_tests=true", "--benchmark_out="]
        with tempfile.TemporaryDirectory(prefix="asv-adapter-") as folder:
            ending = self._program.run([*self._args, *flags], Path(folder))
            text = Path(folder, "stdout").read_text(encoding="utf-8", errors="replace")
        return ending, Counter(filter(None, text.split("\n")))

    def _flag(self, name: str) -> str | None:
        """The suite's own setting. The library's flags default from variables."""
        start = f"--benchmark_{name}="
        given = [arg.removeprefix(start) for arg in self._program.args if arg.startswith(start)]
        return given[-1] if given else self._program.environ.get(f"BENCHMARK_{name.upper()}")

    def execute(self, names: Sequence[str], sampling: Sampling) -> Iterator[tuple[str, list[Execution]]]:
        listed = self.listed
        if isinstance(listed, Execution):
            yield from ((name, [listed]) for name in names)
            return
        wanted = set(names)
        for name in sorted(wanted - listed.keys()):
            yield name, [Execution(Status.SKIPPED, reason="This commit's binary does not have it.")]
        exact = sampling.patience_s is None
        repetitions = sampling.count if exact else self._flag("repetitions") or sampling.count
        for batch in self._batches([name for name in listed if name in wanted], listed):
            runs = self._measure(batch, repetitions, listed)
            # Repetitions and ReportAggregatesOnly in the source outrank the flags.
            while exact and (short := [name for name in batch if _is_short(runs[name], sampling.count)]):
                for name, executions in self._measure(short, 1, listed).items():
                    runs[name] += executions
            yield from runs.items()

    def _batches(self, names: Sequence[str], listed: Counter[str]) -> Iterator[list[str]]:
        batch: list[str] = []
        for name in names:
            full = len(batch) == self._batch or len(exact_filter([*batch, name])) > MAX_FILTER_CHARACTERS
            if batch and (full or listed[name] > 1 or listed[batch[0]] > 1):
                yield batch
                batch = []
            batch.append(name)
        if batch:
            yield batch

    def _measure(self, names: Sequence[str], repetitions: int | str, listed: Counter[str]) -> Runs:
        """Start the binary again after each crash, until every name has an outcome."""
        runs: Runs = {}
        while pending := [name for name in names if name not in runs]:
            ending, rows = self._run(pending, repetitions)
            if rows is None and len(pending) > 1:
                # Any of them may have spoiled the report, as by setting a locale. Alone, only that one will.
                for name in pending:
                    runs |= self._measure([name], repetitions, listed)
                break
            rows = rows or {}
            if (copies := listed[pending[0]]) > 1:
                whole = ending.status is Status.OK and pending[0] in rows
                rows = {pending[0]: _side_by_side(rows[pending[0]], copies)} if whole else {}
            runs |= {name: rows[name] for name in pending if name in rows}
            culprit = next((name for name in pending if name not in runs), None)
            # One that crashed after others gets a fresh process, as they may have done the damage.
            if culprit and (culprit == pending[0] or ending.status is Status.TIMEOUT):
                runs[culprit] = [ending.failure("It ended without reporting this benchmark.")]
        return runs

    def _run(self, names: Sequence[str], repetitions: int | str) -> tuple[Ending, Runs | None]:
        """None stands for a report that cannot be read."""
        with tempfile.TemporaryDirectory(prefix="asv-adapter-") as folder:
            report = Path(folder, "report.json")
            report.touch()
            flags = [
                f"--benchmark_filter={exact_filter(names)}",
                f"--benchmark_repetitions={repetitions}",
                f"--benchmark_out={report}",
                "--benchmark_list_tests=false",
            ]
            ending = self._program.run([*self._args, *flags], Path(folder), report)
            try:
                text = read_limited(report).decode(errors="replace")
                if not text.endswith("\n}\n"):
                    text = google_benchmark.close_after_last_row(text)
                executions = google_benchmark.parse(text).executions
            except FormatError as error:
                reason = ending.reason or "Its report cannot be read."
                return ending._replace(reason=reason, errors=f"{error}\n{ending.errors}"), None
        process = launch.process_name()
        return ending, {name: [_in_process(e, process) for e in found] for name, found in executions.items()}


def _in_process(execution: Execution, process: str) -> Execution:
    if execution.status.is_failure:
        execution = execution._replace(reason="It reported an error.", message=execution.reason)
    return execution._replace(process=process)


def _is_short(executions: Sequence[Execution], count: int) -> bool:
    return len(executions) < count and all(execution.status is Status.OK for execution in executions)


def _side_by_side(executions: Sequence[Execution], copies: int) -> list[Execution]:
    """Benchmarks that share a name run one after the other, and must not share their samples."""
    if unusable := [execution for execution in executions if execution.status is not Status.OK]:
        return unusable[:1]
    each, left_over = divmod(len(executions), copies)
    if left_over:
        return [Execution(Status.FAILED, reason=f"{copies} benchmarks have this name. Give each its own.")]
    return [
        executions[i]._replace(entries=tuple(entry for e in executions[i::each] for entry in e.entries))
        for i in range(each)
    ]
