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
from asv_adapter.files import conflict_sides, write_atomically
from asv_adapter.measure.progress import Progress
from asv_adapter.measure.run import Plan, past_costs
from asv_adapter.measure.sweep import Outcome, Quota
from asv_adapter.project.project import Project
from asv_adapter.records import Method, Origin, Visit, now_ms
from asv_adapter.report import run as report
from asv_adapter.report.cells import counted
from asv_adapter.series.freshness import is_catalogued
from asv_adapter.series.selection import Selection
from asv_adapter.series.summaries import summarise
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
        Store.open(project) as store,
        Progress(0, project) as progress,
        Hosts.connect(address, progress.tell) as hosts,
    ):
        Spreading(store, selection, plan, hosts, progress, job).run()
        hosts.clean_up(job)
    progress.tell(report.summary(progress.tally, progress.tally["visited"] + progress.tally["late"], "share"))
    return progress.exit_code


class Spreading:
    def __init__(
        self, store: Store, selection: Selection, plan: Plan, hosts: Hosts, progress: Progress, job: Job
    ) -> None:
        project = store.project
        self._project, self._selection, self._plan, self._hosts = project, selection, plan, hosts
        self._progress, self._job, self._deadline = progress, job, plan.deadline()
        self._store, self._quota = store, Quota(store, plan.samples)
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
            sides = list(map(json.loads, conflict_sides(self._placement_path.read_bytes())))
            if all(stored["version"] == PLACEMENT_VERSION for stored in sides):
                return {
                    method: host for stored in sides[::-1] for method, host in dict(stored["hosts"]).items()
                }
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
            catalog.suites, catalog.methods = answer.suites, answer.methods
            self._store.translator.handwritten.update(answer.handwritten)
        known = (k.method for k in catalog.methods.values() if k.method.suite in project.suites)
        selected = (method for method in known if self._selection.has_method(method, self._store.translator))
        self._methods = {method.id: method for method in sorted(selected, key=lambda m: (m.suite, m.id))}
        catalog.methods = {key: known for key, known in catalog.methods.items() if known.method.version}
        self._store.present.refresh()
        if not self._methods:
            raise self._selection.nothing_selected()

    def _first_listing(self) -> Answer:
        reason = None
        for commit in self._commits[:COMMITS_TO_TRY_LISTING]:
            self._hosts.submit(self._any_live_host(), self._job._replace(commit=commit))
            for _, _, answer in self._hosts.answers():
                if answer and not (reason := answer.outcome and answer.outcome.build_failure):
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
        took = {
            method: seconds
            for folder in layout.machine_folders(self._store.folder)
            for method, seconds in past_costs(self._store, folder.name, None, None)[1].items()
            if seconds
        }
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
            outcome, missing = self._stored(job, self._store.result(self._origin(host, job)))
            if missing and time.monotonic() < self._deadline:
                yield job._replace(methods=missing)
            outcome.complete = not missing
            self._progress.done(outcome, self._store.translator, host)

    def _stored(self, job: Job, result: StoredResult) -> tuple[Outcome, frozenset[str]]:
        stored = {
            key: None if self._plan.force else self._quota.stored(result, self._methods[key])
            for key in job.methods or ()
        }
        outcome = Outcome.of(result)
        outcome.summaries = {key: summary for key, summary in stored.items() if summary}
        return outcome, frozenset(key for key, summary in stored.items() if self._quota.missing(summary))

    def _origin(self, host: str, job: Job) -> Origin:
        assert job.commit
        template, machine = self._origins[host][job.environment_index], self._hosts.machines[host]
        return template._replace(
            commit=job.commit,
            date_ms=self._project.git.date_ms(job.commit),
            machine=machine["machine"],
            params={**template.params, **machine},
        )

    def _store_answer(self, host: str, job: Job, answer: Answer) -> None:
        outcome, store, origin = answer.outcome, self._store, self._origin(host, job)
        assert outcome
        store.translator.handwritten.update(answer.handwritten)
        # A job that is repeated finds its runs in the host's own store, and builds nothing.
        runs = [run for summary in outcome.summaries.values() for run in summary.runs]
        for message in (message for run in runs for message in store.translator.learn(summarise([run]))):
            self._progress.tell(message)
        earlier, journal = store.result(origin), store.journal(origin, outcome.visit or Visit(now_ms()))
        replaces = earlier.superseded_by if self._plan.force else lambda run: ()
        journal.add(
            *(
                run._replace(setup=store.present.setup_of(run.method.suite), replaces=replaces(run))
                for run in runs
            )
        )
        journal.update_view()
        self._progress.done(outcome, store.translator, host)
