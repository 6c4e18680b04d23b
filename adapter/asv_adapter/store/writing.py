"""The one way to add to a results folder. Nothing here takes a stored value away."""

import contextlib
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

from asv_adapter import messages
from asv_adapter.errors import UserError
from asv_adapter.files import write_atomically
from asv_adapter.project.project import Project
from asv_adapter.records import MethodRun, Origin, Status, Visit
from asv_adapter.series import naming
from asv_adapter.store import definitions, layout, log, view
from asv_adapter.store.contents import DAMAGE, ResultFiles
from asv_adapter.store.layout import Location
from asv_adapter.store.log import Log, NewerFormat
from asv_adapter.store.reading import Reader
from asv_adapter.store.result import StoredResult
from asv_adapter.store.rows import Row
from asv_adapter.store.view import View

LATEST = 10
FORMAT_1_LEFTOVERS = (".translation", ".asv-adapter.lock")


class Store:
    """Its user holds `layout.turn`, as `Store.open` does, unless it is for a dry run."""

    def __init__(self, project: Project, dry_run: bool = False) -> None:
        self.project, self.folder, self.dry_run = project, project.results_dir, dry_run
        # A damaged benchmarks.json is made again, and a damaged result is dealt with when it is needed.
        self.reader = Reader.of(project, lambda message: None, dry_run)
        assert self.reader.tree
        self.tree, self.present = self.reader.tree, self.reader.present
        self.catalog, self.translator = self.present.catalog, self.present.translator
        self.view = View(self.reader, self.tree, self.secure)
        self._logs: dict[Path, dict[str, set[Path]]] = {}
        self._told: set[str] = set()
        self._builds: dict[tuple[str, str], dict[str, dict[str, Origin]]] = {}

    @classmethod
    @contextlib.contextmanager
    def open(cls, project: Project, builds: bool = False) -> Iterator[Self]:
        """For a command that adds to the history. `builds` takes a turn at the environments too."""
        with layout.turn(project.results_dir, project.env_dir if builds else None):
            store = cls(project)
            if layout.has_format_1(store.folder):
                store.update_view()
            try:
                yield store
            except KeyboardInterrupt:
                store.save_catalog()  # The next command sees to the view.
                raise
            store.update_view(thorough=False)
            store.save_catalog()

    def update_view(self, migrate: bool = True, thorough: bool = True) -> None:
        layout.remove_drafts(self.folder)
        self.view.update_all(migrate, thorough)
        for name in FORMAT_1_LEFTOVERS if migrate and self.folder != self.project.env_dir else ():
            (self.folder / name).unlink(missing_ok=True)

    def save_catalog(self) -> None:
        self.tree.keep_editions()
        self.catalog.save()

    def protect_definitions(self) -> None:
        """Call before stock asv discovers benchmarks."""
        if listed := definitions.read(self.folder / layout.DEFINITIONS):
            write_atomically({self.folder / definitions.BEFORE_DISCOVERY: definitions.encode(listed)})

    def _logs_beside(self, path: Path) -> set[Path]:
        """The logs of the same result."""
        if path.parent not in self._logs:
            self._logs[path.parent] = layout.logs_by_result(path.parent)
        return self._logs[path.parent][path.name.rsplit(".", 2)[0]]

    def forget_logs(self) -> None:
        self._logs.clear()

    def location(self, origin: Origin, evidence: bool = False) -> Location:
        logs = self._logs_beside(layout.log_path(self.folder, origin, "any", evidence))
        return layout.location_of(self.folder, origin, [path for path in logs if path.exists()], evidence)

    def result(self, origin: Origin) -> StoredResult:
        """The stored result, or an empty one."""
        location = self.location(origin)
        if not (location.logs or location.view.exists()):
            return self.reader.empty(origin)
        try:
            result = self.reader.load(location)
        except DAMAGE:
            if self.files(location):
                raise  # The files are sound, so the fault is not theirs.
            return self.reader.empty(origin)
        for message in set(result.contents.damage) - self._told:
            self._told.add(message)
            print(message, file=sys.stderr)
        return result

    def files(self, location: Location) -> ResultFiles | None:
        """None if they are damaged. They are then set aside."""
        try:
            return self.reader.files(location)
        except (NewerFormat, OSError):
            raise
        except DAMAGE as error:
            if not self.dry_run:
                view.set_aside(location, f"{type(error).__name__}: {error}"[:100])
            return None

    def latest_results(self, machine: str = "") -> Iterator[StoredResult]:
        """A few of those that were added to last, the latest at the end."""
        found = (
            place
            for place in layout.locations(self.folder / machine)
            if place.logs or place.format_1.exists()
        )
        for location in sorted(
            found, key=lambda place: max(map(os.path.getmtime, place.logs or [place.view]))
        )[-LATEST:]:
            with contextlib.suppress(*DAMAGE):
                yield self.reader.load(location)

    def with_same_build(self, origin: Origin, build: str) -> list[Origin]:
        """The other results of this machine and environment whose commit installs the same files."""
        return [other for commit, other in self._builds_of(origin)[build].items() if commit != origin.commit]

    def _builds_of(self, origin: Origin) -> dict[str, dict[str, Origin]]:
        key = origin.machine, origin.environment
        if key not in self._builds:
            self._builds[key] = defaultdict(dict)
            folder = layout.log_path(self.folder, origin, "any").parent
            for path in sorted(path for paths in layout.logs_by_result(folder).values() for path in paths):
                other, visit, _ = log.read_header(path)
                if other and visit and visit.build and other.environment == origin.environment:
                    self._builds[key][visit.build][other.commit] = other
        return self._builds[key]

    def journal(self, origin: Origin, visit: Visit, evidence: bool = False) -> "Journal":
        """Starts a log. Evidence is the samples behind a verdict, and never moves the history."""
        if not evidence:
            self.prepare(origin)
            if visit.build and (origin.machine, origin.environment) in self._builds:
                self._builds_of(origin)[visit.build][origin.commit] = origin
        path = layout.log_path(self.folder, origin, log.random_token(), evidence)
        self._logs_beside(path).add(path)
        return Journal(self, log.Appender(path, origin, visit), origin)

    def prepare(self, origin: Origin, every_row: bool = False, selected: Sequence[str] = ()) -> None:
        """Log what asv's file alone holds and a new run could displace: with `every_row`, all of it.

        `selected` is stock asv's `-b`. It writes a case that this leaves out as it does a skip.
        """
        location = self.location(origin)
        if not location.view.exists():
            return
        files = self.files(location)
        if files and any(side["version"] != layout.ASV_FORMAT for side in files.sides):
            raise UserError(
                f"{location.view} has asv's format 1, not {layout.ASV_FORMAT}. Run `asv update` first."
            )
        if files:
            names = (name for name in files.rows if every_row or name.startswith(f"{naming.MODULE}."))
            # A log holds only numbers. What else a benchmark returned to stock asv stays in asv's file.
            files.take_over([n for n in names if Row.decode(files.columns, files.rows[n]).is_numeric])
            files.unlogged = [_without_unselected(found, selected) for found in files.unlogged]
            self.secure(files)

    def secure(self, files: ResultFiles) -> Location:
        """Log the unlogged runs. The same runs give the same file, so a kill here only means a repeat."""
        for run in (run for found in files.unlogged for run in found.runs):
            for text in {messages.in_full(execution) for execution in run.executions if execution.message}:
                messages.write_local_log(
                    self.project.env_dir, f"{files.origin.commit[:8]} {run.method.id}", text
                )
        # Format 1's own log goes last: once it is there, asv's file is no longer searched for lone values.
        self.add(files.unlogged[::-1])
        if files.has_format_1:
            if lost := [message for message in files.damage if str(files.location.format_1) in message]:
                messages.write_local_log(
                    self.project.env_dir, lost[0], files.location.format_1.read_text(errors="replace")
                )
                files.damage = [message for message in files.damage if message not in lost]
            files.location.format_1.unlink()
        files.unlogged, files.has_format_1 = [], False
        return files.location._replace(logs=self.location(files.origin).logs)

    def add(self, logs: Iterable[Log], evidence: bool = False) -> None:
        """Write whole logs: all, or none."""
        contents = {}
        for found in logs:
            assert found.origin
            visit = found.visit and messages.shareable_visit(
                found.visit, self.project.settings.share_messages
            )
            content = Log(found.origin, visit, list(map(self.shareable, found.runs))).encode()
            path = layout.log_path(self.folder, found.origin, log.token_of(content), evidence)
            self._logs_beside(path).add(path)
            if not path.exists():
                contents[path] = content
        write_atomically(contents)

    def shareable(self, run: MethodRun) -> MethodRun:
        share = self.project.settings.share_messages
        return run._replace(
            executions=tuple(messages.shareable(execution, share) for execution in run.executions)
        )


def _without_unselected(found: Log, patterns: Sequence[str]) -> Log:
    def is_gap(run: MethodRun) -> bool:
        is_skipped = run.executions[0].status is Status.SKIPPED
        return is_skipped and not any(re.search(pattern, run.method.id) for pattern in patterns)

    if found.visit or not patterns:
        return found
    return found._replace(runs=[run for run in found.runs if not is_gap(run)])


class Journal:
    """A log that is being written. Each run is on disk once it has been added."""

    def __init__(self, store: Store, appender: log.Appender, origin: Origin) -> None:
        self._store, self._appender, self._origin = store, appender, origin
        self._suites: set[str] = set()

    def add(self, *runs: MethodRun) -> None:
        if not self._suites.issuperset(run.method.suite for run in runs):
            # After a kill, readers must know which version these runs are of.
            self._suites.update(run.method.suite for run in runs)
            self._store.tree.keep_checked_in()
            self._store.catalog.save()
        self._appender.append(list(map(self._store.shareable, runs)))

    def update_view(self) -> None:
        self._store.view.update(self._store.location(self._origin))
        self._store.view.benchmarks.save()
        self._store.catalog.save()
