"""Compares two commits, by measuring them or from the store."""

import time
from collections.abc import Collection, Sequence

from tqdm import tqdm

from asv_adapter.analysis import comparison
from asv_adapter.analysis.comparison import Comparison, Row, Thresholds, Verdict
from asv_adapter.changes.history import StoredHistory
from asv_adapter.errors import BuildError, UserError
from asv_adapter.measure.session import Session
from asv_adapter.records import Measurement, MethodRun, Result, Status
from asv_adapter.report import cells
from asv_adapter.series import translation

SAME_BUILD = "Both commits install the same files, so they are one build and cannot differ."


def prepare(session: Session) -> None:
    """Refuse an environment that cannot hold two commits, and say which of several is used."""
    if not session.builds_commits:
        raise UserError(
            "With `--python same` nothing is built, so two commits cannot be measured. "
            "Choose a version, such as `--python 3.12`."
        )
    if len(session.environments) > 1:
        session.tell(f"Measuring in {session.env.name}. Choose another environment with -E.")


def measure(
    session: Session, old: str, new: str, threshold: Thresholds, seconds: float, samples: int
) -> Comparison:
    prepare(session)
    deadline = time.monotonic() + seconds
    session.tell(f"Comparing {cells.short(old)} with {cells.short(new)}.")
    digests, failures = {}, {}
    for commit in (new, old):
        try:
            digests[commit] = session.build(commit).digest
        except BuildError as error:
            failures[commit] = f"{cells.short(commit)} does not build: {error}"
    if not digests:
        raise BuildError(failures[new])
    same_build = not failures and (old == new or digests[old] == digests[new] is not None)

    def sample(side: int, methods: Collection[str] | None) -> list[Measurement]:
        commit = (old, new)[side]
        return [] if commit in failures else session.sample(commit, methods)

    with tqdm(desc="Sampling", unit=" rounds", disable=None, leave=False) as progress:

        def go_on(unclear: int) -> bool:
            progress.set_postfix(unclear=unclear)
            progress.update()
            return time.monotonic() < deadline

        if same_build:
            rows = comparison.compare_with_itself(sample(1, None))
        else:
            rows = comparison.compare_interleaved(sample, threshold, go_on, samples)
    if not rows:
        raise session.selection.nothing_selected()
    notes = [SAME_BUILD] * same_build + list(failures.values())
    if failures:
        rows = [row._replace(verdict=Verdict.FAILED, reason=row.reason or "no build") for row in rows]
    if any(row.verdict is Verdict.UNDECIDED for row in rows):
        notes.append("To decide the rest, raise --time-budget, --max-samples or --threshold.")
    return _finished(
        Comparison(old, new, rows, notes, session.executions, same_build), session.result(new).runs
    )


def from_store(
    history: StoredHistory, old: str, new: str, threshold: Thresholds, across_machines: bool
) -> Comparison:
    before, after = _stored_pair(history, old, new, across_machines)
    notes = [f"Stored results of {' and of '.join(dict.fromkeys(map(_host, (before, after))))}."]
    builds = [
        {result.origin.commit, result.same_build_as, history.build_of(result)} - {None}
        for result in (before, after)
    ]
    same_build = bool(builds[0] & builds[1]) and _host(before) == _host(after)
    sides = [{found.series: found for found in history.selected(result)} for result in (before, after)]
    if same_build:
        notes.append(SAME_BUILD)
        rows = comparison.compare_with_itself((sides[0] | sides[1]).values())
    else:
        rows = comparison.compare_stored(sides[0], sides[1], threshold)
    for result in (before, after):
        if result.build_failure:
            raise BuildError(f"{cells.short(result.origin.commit)} did not build: {result.build_failure}")
    if not rows:
        raise UserError("No stored series is selected at these commits. Check -b, or leave out --stored.")
    return _finished(Comparison(old, new, rows, notes, same_build=same_build), after.runs)


def _host(result: Result) -> str:
    return f"{result.origin.machine} in {result.origin.environment}"


def _stored_pair(history: StoredHistory, old: str, new: str, across_machines: bool) -> tuple[Result, Result]:
    results = list(history.results({old, new}))
    sides = [[result for result in results if result.origin.commit == commit] for commit in (old, new)]
    for commit, side in zip((old, new), sides, strict=True):
        if not side:
            raise UserError(
                f"No result is stored for {cells.short(commit)}. Check -m and -E, "
                f"run `asv-adapter run {cells.short(commit)}`, or leave out --stored."
            )
    pairs = [(before, after) for before in sides[0] for after in sides[1]]
    alike = [(before, after) for before, after in pairs if _host(before) == _host(after)]
    pairs = alike or (pairs if across_machines else [])
    if len(pairs) == 1:
        return pairs[0]
    old_hosts, new_hosts = (", ".join(map(_host, side)) for side in sides)
    remedy = (
        "Choose one with -m and -E." if pairs else "Measure both on one machine, or pass --across-machines."
    )
    raise UserError(f"The old commit has results of {old_hosts}, and the new one of {new_hosts}. {remedy}")


def _finished(compared: Comparison, new_runs: Sequence[MethodRun]) -> Comparison:
    runs = {run.method.id: run for run in new_runs}
    reporting = {row.series.method for row in compared.rows if not translation.is_placeholder(row.series)}
    rows = [
        _held_to_bounds(row, runs.get(row.series.method))
        for row in compared.rows
        if not (
            row.verdict is Verdict.SKIPPED
            and translation.is_placeholder(row.series)
            and row.series.method in reporting
        )
    ]
    compared = compared._replace(rows=comparison.in_report_order(rows))
    if not any(row.old is not None and row.new is not None for row in rows):
        compared.notes.append("No series has a value at both commits, so nothing was compared.")
    return compared


def _held_to_bounds(row: Row, run: MethodRun | None) -> Row:
    """Looks at the latest executions, which are those behind the row."""
    executions = [execution for execution in run.executions if execution.status is Status.OK] if run else []
    for execution in executions[-max(row.samples, 1) :] if row.new is not None else ():
        for entry in execution.entries:
            is_its_entry = row.series.name == entry.name or row.series.name.startswith(f"{entry.name} ")
            for metric in entry.metrics if is_its_entry else ():
                if row.series.quantity == f"metric:{metric.name}" and not metric.within_bounds:
                    too_low = metric.min_value is not None and metric.value < metric.min_value
                    bound = (
                        f"below its minimum, {metric.min_value}"
                        if too_low
                        else f"above its maximum, {metric.max_value}"
                    )
                    return row._replace(verdict=Verdict.WORSE, reason=f"{metric.value:g} is {bound}")
    return row
