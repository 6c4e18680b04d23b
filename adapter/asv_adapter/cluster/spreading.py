"""Splits a sweep among hosts by method, and stores what comes back.

Timings from different hosts cannot be compared, so a method keeps its host from commit to commit
and from one sweep to the next.
"""

import json
import statistics
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator

from asv_adapter.analysis.placement import place
from asv_adapter.cluster import shipping
from asv_adapter.cluster.hosts import Hosts
from asv_adapter.cluster.remote import Answer, Job
from asv_adapter.errors import BuildError, Exit, UserError
from asv_adapter.files import write_atomically
from asv_adapter.measure.needs import Needs
from asv_adapter.measure.progress import Progress
from asv_adapter.measure.run import Plan
from asv_adapter.measure.sweep import Visited
from asv_adapter.project.project import Project
from asv_adapter.records import Method, Origin
from asv_adapter.report import run as report
from asv_adapter.report.cells import counted
from asv_adapter.series.freshness import is_catalogued
from asv_adapter.series.selection import Selection
from asv_adapter.store import layout
from asv_adapter.store.result import StoredResult
from asv_adapter.store.writing import Store

PLACEMENT = ".hosts"
PLACEMENT_VERSION = 1
COMMITS_TO_TRY_LISTING = 5


def spread(
    project: Project,
    selection: Selection,
    plan: Plan,
    address: str,
    environment: str | None,
    python: str | None,
) -> Exit:
    job = Job(uuid.uuid4().hex, str(project.conf.get("project")), environment, python)
    project.check_suites()
    with (
        layout.turn(project.results_dir),
        Progress(0) as progress,
        Hosts.connect(address, progress.tell) as hosts,
    ):
        layout.set_aside_truncated(project.results_dir)
        Spreading(project, selection, plan, hosts, progress, job).run()
        hosts.clean_up(job)
    progress.tell(report.summary(progress.tally, progress.tally["visited"] + progress.tally["late"], "share"))
    return progress.exit_code


class Spreading:
    def __init__(
        self, project: Project, selection: Selection, plan: Plan, hosts: Hosts, progress: Progress, job: Job
    ) -> None:
        self._project, self._selection, self._plan, self._hosts = project, selection, plan, hosts
        self._progress, self._job, self._deadline = progress, job, plan.deadline()
        self._store = Store(project)
        self._needs = Needs(project, self._store.catalog, plan.samples)
        self._commits = plan.in_order(plan.commits(project, None, built=True))
        self._origins: dict[str, list[Origin]] = {}
        self._methods: dict[str, Method] = {}
        self._queues: dict[str, list[Job]] = defaultdict(list)
        self._placement_path = project.results_dir / PLACEMENT
        self._placed: dict[str, str] = {}
        if self._placement_path.exists():
            self._placed = self._read_placement()

    def _read_placement(self) -> dict[str, str]:
        try:
            stored = json.loads(self._placement_path.read_bytes())
            if stored["version"] == PLACEMENT_VERSION:
                return dict(stored["hosts"])
        except (ValueError, KeyError, TypeError):
            pass
        raise UserError(
            f"{self._placement_path} is damaged, or from a newer release. Delete it to place methods anew."
        )

    def run(self) -> None:
        if not self._commits:
            return
        self._set_up()
        self._list_methods()
        self._assign(list(self._methods))
        self._feed()
        for host, job, answer in self._hosts.answers():
            if answer is None:
                self._give_away(host)
            else:
                self._store_answer(host, job, answer)
            self._feed()
        self._store.refresh()

    def _set_up(self) -> None:
        parcel = shipping.pack(self._project, self._commits)
        for host in self._hosts.live:
            self._hosts.submit(host, self._job._replace(parcel=parcel))
        self._origins = {host: answer.origins for host, _, answer in self._hosts.answers() if answer}
        if any(
            origin.environment.startswith("existing") for found in self._origins.values() for origin in found
        ):
            self._plan.commits(self._project, None, built=False)
            if modified := self._project.modified_files():
                raise UserError(
                    f"{modified[0]} differs from HEAD, so `--python same` would store nothing. Commit it."
                )

    def _list_methods(self) -> None:
        project, catalog = self._project, self._store.catalog
        if not all(
            suite.path and is_catalogued(project, catalog, suite) for suite in project.suites.values()
        ):
            answer = self._first_listing()
            catalog.suites, catalog.methods = answer.suites, answer.known
        known = (k.method for k in catalog.methods.values() if k.method.suite in project.suites)
        selected = (method for method in known if self._selection.has_method(method, self._store.translator))
        self._methods = {method.id: method for method in sorted(selected, key=lambda m: (m.suite, m.id))}
        catalog.methods = {key: known for key, known in catalog.methods.items() if known.method.version}
        if not self._methods:
            raise self._selection.nothing_selected()

    def _first_listing(self) -> Answer:
        reason = None
        for commit in self._commits[:COMMITS_TO_TRY_LISTING]:
            self._hosts.submit(self._any_live_host(), self._job._replace(commit=commit))
            for _, _, answer in self._hosts.answers():
                if answer and not (reason := answer.header.build_failure):
                    return answer
        raise BuildError(
            f"No commit that was tried could be built, so the methods are not known. {reason or ''}"
        )

    def _any_live_host(self) -> str:
        if not self._hosts.live:
            raise UserError(
                "Every worker is lost. What was measured is stored: run the command again to resume."
            )
        return next(iter(self._hosts.live))

    def _assign(self, method_ids: list[str]) -> None:
        self._any_live_host()
        placed = place(self._costs(), list(self._hosts.live), self._placed)
        moved = [
            method for method in method_ids if self._placed.get(method, placed[method]) != placed[method]
        ]
        for old, new in sorted({(self._placed[method], placed[method]) for method in moved}):
            count = sum((self._placed[method], placed[method]) == (old, new) for method in moved)
            self._progress.tell(
                f"The host {old} is gone, so {new} takes {counted(count, 'method')} of its share. "
                f"Their results are stored under the machine {self._hosts.machines[new]['machine']}."
            )
        self._placed |= placed
        stored = {"version": PLACEMENT_VERSION, "hosts": self._placed}
        write_atomically({self._placement_path: json.dumps(stored, indent=1, sort_keys=True).encode()})
        for host in self._hosts.live:
            if share := frozenset(method for method in method_ids if placed[method] == host):
                for index in range(len(self._origins[host])):
                    job = self._job._replace(
                        methods=share, environment_index=index, samples=self._plan.samples
                    )
                    self._queues[host] += [job._replace(commit=commit) for commit in self._commits]
                    self._progress.expect(len(self._commits))

    def _costs(self) -> dict[str, float]:
        """What each method last took, on any machine. One that has never run counts as typical."""
        folders = (path.parent for path in self._project.results_dir.glob(f"*/{layout.MACHINE}"))
        newest = [
            max(paths, key=lambda p: p.stat().st_mtime) for f in folders if (paths := layout.result_paths(f))
        ]
        runs = (run for result in filter(None, map(self._store.open_path, newest)) for run in result.runs)
        took = {run.method.id: s for run in runs if (s := sum(e.elapsed_s or 0 for e in run.executions))}
        typical = statistics.mean(took.values()) if took else 1.0
        return {method: took.get(method, typical) for method in self._methods}

    def _give_away(self, host: str) -> None:
        """The whole range is measured again elsewhere, so that those series are whole on one machine."""
        self._progress.expect(-len(self._queues.pop(host, ())) - 1)
        self._assign([method for method in self._methods if self._placed[method] == host])

    def _feed(self) -> None:
        for host in self._hosts.live:
            if self._hosts.is_idle(host) and (job := next(self._due(host), None)):
                self._hosts.submit(host, job)

    def _due(self, host: str) -> Iterator[Job]:
        while self._queues[host]:
            job = self._queues[host].pop(0)
            visited, missing = self._stored(job, self._result(host, job))
            if missing and time.monotonic() < self._deadline:
                yield job._replace(methods=missing)
            visited.complete = not missing
            self._progress.done(visited, visited.measurements(self._store.translator), host)

    def _stored(self, job: Job, result: StoredResult) -> tuple[Visited, frozenset[str]]:
        runs = {
            key: None if self._plan.force else self._needs.stored(result, self._methods[key])
            for key in job.methods or ()
        }
        visited = Visited(result.origin.commit, {key: run for key, run in runs.items() if run})
        visited.same_build_as, visited.build_failure = (
            result.header.same_build_as,
            result.header.build_failure,
        )
        return visited, frozenset(key for key, run in runs.items() if self._needs.missing_samples(run))

    def _result(self, host: str, job: Job) -> StoredResult:
        assert job.commit
        template, machine = self._origins[host][job.environment_index], self._hosts.machines[host]
        origin = template._replace(
            commit=job.commit,
            date_ms=self._project.git.date_ms(job.commit),
            machine=machine["machine"],
            params={**template.params, **machine},
        )
        return self._store.open(origin)

    def _store_answer(self, host: str, job: Job, answer: Answer) -> None:
        assert answer.visited
        result, translator = self._result(host, job), self._store.translator
        translator.handwritten.update(answer.handwritten)
        result.header = answer.header
        for run in answer.visited.runs.values():
            for message in translator.learn(run):
                self._progress.tell(message)
            append = not self._plan.force or bool(answer.header.build_failure)
            result.add(run, append, self._needs.setup(run.method))
        self._store.save(result)
        self._progress.done(answer.visited, answer.visited.measurements(translator), host)
