"""Compares two commits, by measuring them or from the store."""

import time
from collections.abc import Callable, Collection, Mapping
from functools import cache

from tqdm import tqdm

from asv_adapter.analysis import comparison
from asv_adapter.analysis.comparison import Comparison, Judgement, Thresholds, Verdict
from asv_adapter.changes.edits import Edits
from asv_adapter.changes.history import StoredHistory
from asv_adapter.errors import BuildError, UserError
from asv_adapter.measure.sampling import Sampler
from asv_adapter.records import Measurement, Metric, Series
from asv_adapter.report import cells
from asv_adapter.series import translation
from asv_adapter.store.result import StoredResult

SAME_BUILD = "Both commits install the same files, so they are one build and cannot differ."


def prepare(sampler: Sampler) -> None:
    """Refuse an environment that cannot hold two commits, and say which of several is used."""
    if not sampler.bench.builds_commits:
        raise UserError(
            "With `--python same` nothing is built, so two commits cannot be measured. "
            "Choose a version, such as `--python 3.12`."
        )
    if sampler.environments > 1:
        sampler.bench.tell(f"Measuring in {sampler.bench.env.name}. Choose another environment with -E.")


def measure(
    sampler: Sampler, old: str, new: str, threshold: Thresholds, seconds: float, samples: int
) -> Comparison:
    prepare(sampler)
    deadline = time.monotonic() + seconds
    sampler.bench.tell(f"Comparing {cells.short(old)} with {cells.short(new)}.")
    digests, failures = {}, {}
    for commit in (new, old):
        try:
            digests[commit] = sampler.bench.runner(commit).build.digest
            if commit == new:
                sampler.bench.discover(new)
        except BuildError as error:
            sampler.bench.tell(f"{cells.short(commit)} does not build: {error}")
            failures[commit] = (
                f"{cells.short(commit)} does not build: {sampler.bench.build_failure(error).reason}"
            )
    if not digests:
        raise BuildError("Neither commit builds.")
    same_build = not failures and (old == new or digests[old] == digests[new] is not None)

    def sample(side: int, methods: Collection[str] | None) -> list[Measurement]:
        commit = (old, new)[side]
        return [] if commit in failures else sampler.sample(commit, methods)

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
        raise sampler.selection.nothing_selected()
    notes = [SAME_BUILD] * same_build + list(failures.values())
    if failures:
        rows = [row._replace(verdict=Verdict.FAILED, reason=row.reason or "no build") for row in rows]
    if any(row.verdict is Verdict.UNDECIDED for row in rows):
        notes.append("To decide the rest, raise --time-budget, --max-samples or --threshold.")
    outside = {series: metric for (commit, series), metric in sampler.out_of_bounds.items() if commit == new}
    edits = Edits(sampler.project, sampler.bench.store.present)
    compared = Comparison(old, new, rows, notes, sampler.executions, same_build)
    return _finished(compared, outside, lambda method: edits.to_source(method, old, new))


def from_store(
    history: StoredHistory, old: str, new: str, threshold: Thresholds, across_machines: bool
) -> Comparison:
    results, source = list(history.results({old, new})), "Stored results"
    if not {old, new} <= {result.origin.commit for result in results}:
        evidence = list(history.results({old, new}, evidence=True))
        if {old, new} <= {result.origin.commit for result in evidence}:
            results, source = evidence, "The samples of earlier comparisons,"
    before, after = _stored_pair(results, old, new, across_machines)
    notes = [f"{source} of {' and of '.join(dict.fromkeys(map(_host, (before, after))))}."]
    builds = [
        {result.origin.commit, result.same_build_as, result.build} - {None} for result in (before, after)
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
    translator = history.reader.present.translator
    outside = {
        series: metric
        for summary in after.translated
        for series, metric in translator.out_of_bounds(summary).items()
    }
    compared = Comparison(old, new, rows, notes, same_build=same_build)
    return _finished(compared, outside, lambda method: history.edited_files(method, before, after))


def _host(result: StoredResult) -> str:
    return f"{result.origin.machine} in {result.origin.environment}"


def _stored_pair(
    results: list[StoredResult], old: str, new: str, across_machines: bool
) -> tuple[StoredResult, StoredResult]:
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


def _finished(
    compared: Comparison, outside: Mapping[Series, Metric], edited_files: Callable[[str], list[str]]
) -> Comparison:
    edited_files = cache(edited_files)
    reporting = {row.series.method for row in compared.rows if not translation.is_placeholder(row.series)}
    rows = [
        _held_to_bounds(_with_edits(row, edited_files), outside.get(row.series))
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


def _with_edits(row: Judgement, edited_files: Callable[[str], list[str]]) -> Judgement:
    """An edit to the benchmark says nothing against the commit, and nothing for it."""
    moved = row.verdict in (Verdict.WORSE, Verdict.BETTER, Verdict.CHANGED)
    if moved and (row.reason == comparison.EDITED or edited_files(row.series.method)):
        return row._replace(verdict=Verdict.UNDECIDED, reason=comparison.EDITED)
    return row


def _held_to_bounds(row: Judgement, metric: Metric | None) -> Judgement:
    if metric is None or row.new is None:
        return row
    too_low = metric.min_value is not None and metric.value < metric.min_value
    bound = f"below its minimum, {metric.min_value}" if too_low else f"above its maximum, {metric.max_value}"
    return row._replace(verdict=Verdict.WORSE, reason=f"{metric.value:g} is {bound}")
