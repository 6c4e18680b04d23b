"""The one way to read a results folder: ours or any of asv's, without asv and without changing it."""

import zlib
from collections.abc import Callable, Collection, Iterator
from functools import cached_property, lru_cache, partial
from pathlib import Path

from asv_adapter import codec, messages
from asv_adapter.errors import UserError
from asv_adapter.project.project import Project
from asv_adapter.records import Kind, Method, MethodRun, Origin, Result, Visit
from asv_adapter.store import definitions, format_1, last_seen, layout
from asv_adapter.store.contents import DAMAGE, Contents, ResultFiles
from asv_adapter.store.definitions import Definitions
from asv_adapter.store.editions import Editions
from asv_adapter.store.index import Index
from asv_adapter.store.layout import Location
from asv_adapter.store.result import StoredResult
from asv_adapter.store.table import RowReader
from asv_adapter.store.working_tree import WorkingTree

OnDamage = Callable[[str], None]
RECORDS_UNPACKED = 8


def refuse(message: str) -> None:
    raise UserError(message) from None


class Reader:
    def __init__(
        self, folder: Path, project: Project | None, on_damage: OnDamage = refuse, dry_run: bool = False
    ) -> None:
        """With no project, the benchmarks are taken to be as they were when the folder was last written."""
        self.folder, self.project, self._on_damage = folder, project, on_damage
        root = folder / ".." if layout.machine_folders(folder) == [folder] else folder
        self.index = Index(root, read_only=dry_run)
        self.editions = Editions(root)
        self.listed: list[Definitions] = [{}, {}]
        try:
            self.listed = definitions.read_all(root)
        except UserError as error:
            on_damage(str(error))
        self.tree = WorkingTree(project, self.editions, self.listed) if project else None
        known = self.tree.present if self.tree else last_seen.as_last_seen(self.editions, self.listed)
        self._knows_overrides = known is not None
        self.present = known or last_seen.as_defined(self.listed)

    @classmethod
    def of(cls, project: Project, on_damage: OnDamage = refuse, dry_run: bool = False) -> "Reader":
        return cls(project.results_dir, project, on_damage, dry_run)

    @cached_property
    def _row_reader(self) -> RowReader:
        translated = {name: d for found in self.listed[::-1] for name, d in found.items() if "adapter" in d}
        return RowReader(translated, self.present)

    def results(
        self, commits: Collection[str] | None = None, evidence: bool = False
    ) -> Iterator[StoredResult]:
        """One at a time. What is damaged is passed over, with a message to `on_damage`."""
        wanted = None if commits is None else set(commits)
        for location in layout.locations(self.folder, wanted, evidence):
            try:
                result = self.load(location)
                result.as_result()  # Whatever is wrong with asv's rows shows here.
            except DAMAGE as error:
                self._on_damage(damaged(location, error))
                continue
            if wanted is None or result.origin.commit in wanted:
                for message in result.contents.damage:
                    self._on_damage(message)
                yield result

    def records(self, commits: Collection[str] | None = None) -> Iterator[Result]:
        """For callers who may keep them all. Each then takes a few bytes for a value, until it is used."""

        @lru_cache(maxsize=RECORDS_UNPACKED)
        def unpacked(packed: bytes) -> StoredResult:
            return self.result_of(codec.unpack(zlib.decompress(packed), Contents))

        for result in self.results(commits):
            try:
                packed = (
                    zlib.compress(codec.pack(result.contents), 1)
                    if self._knows_overrides or not result.translated
                    else None
                )
            except OverflowError:  # For a whole number of over 64 bits in asv's file.
                packed = None
            yield result.as_result(partial(unpacked, packed) if packed else None)

    def runs(self, evidence: bool = False) -> Iterator[tuple[Origin, Visit | None, MethodRun]]:
        share = self.present.settings.share_messages
        for location in layout.locations(self.folder, evidence=evidence):
            try:
                files = self.files(location)
                files.take_over(list(files.rows))
            except DAMAGE as error:
                self._on_damage(damaged(location, error))
                continue
            for message in files.damage:
                self._on_damage(message)
            for visit, run in {
                run.id: (log.visit, run) for log in files.all_logs for run in log.runs
            }.values():
                yield (
                    files.origin,
                    visit and messages.shareable_visit(visit, share),
                    run._replace(executions=tuple(messages.shareable(e, share) for e in run.executions)),
                )

    def load(self, location: Location) -> StoredResult:
        """Raises one of DAMAGE."""
        signature = location.signature()
        # A file of asv's alone is read as quickly as the index would be.
        is_indexed = bool(location.logs) or location.format_1.exists()
        contents = self.index.get("contents", location.key, signature, Contents) if is_indexed else None
        if contents is None:
            contents = self.files(location).contents()
            if is_indexed:
                self.index.put("contents", location.key, signature, contents)
        return self.result_of(contents, location)

    def result_of(self, contents: Contents, location: Location | None = None) -> StoredResult:
        result = StoredResult(contents, self.present, self._row_reader)
        if location and not self._knows_overrides and (files := self._format_1_files(location)):
            found = list(format_1.measurements(files.notes, files.decoded_rows(), self.listed[0]))
            outdated = {m.series.method: m.version or "" for m in found if m.outdated}
            for summary in result.translated:
                summary.outdated = outdated.get(summary.method.id, "")
            result.logged_measurements = found or result.logged_measurements
        return result

    def _format_1_files(self, location: Location) -> ResultFiles | None:
        return self.files(location) if location.format_1.exists() and not location.logs else None

    def files(self, location: Location) -> ResultFiles:
        return ResultFiles(location, self.project.root if self.project else None)

    def is_deleted(self, method_id: str) -> bool:
        """Whether a method of the results that have been read is known to have left the working tree."""
        if self.tree is None:
            return False
        benchmark = method_id.partition("(")[0]
        method = self.present.shown.get(method_id) or Method(method_id, Kind.ASV, "", "", benchmark, "")
        is_unlogged = method_id not in self.present.shown and method_id in self._defined_methods
        return not is_unlogged and self.tree.is_deleted(method)

    @cached_property
    def _defined_methods(self) -> set[str]:
        return {
            ids[0] for d in self.listed[0].values() for ids in d.get("adapter", {}).get("series", {}).values()
        }

    def empty(self, origin: Origin) -> StoredResult:
        return self.result_of(Contents(list(origin), [], [], [], {}, []))


def damaged(location: Location, error: Exception) -> str:
    cause = error if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
    path = location.view if location.view.exists() else next(iter(location.logs), location.view)
    return f"{path} is damaged ({str(cause)[:300]}). Restore it, or measure it again."
