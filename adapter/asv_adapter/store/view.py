"""Keeps asv's files a view of the logs. A file is rewritten only if what it shows has changed."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import Struct

from asv_adapter import codec
from asv_adapter.files import conflict_sides, write_atomically
from asv_adapter.records import Origin
from asv_adapter.series.present import Dependency
from asv_adapter.store import layout, rows
from asv_adapter.store.benchmark_list import BenchmarkList, Shown
from asv_adapter.store.contents import DAMAGE, ResultFiles
from asv_adapter.store.layout import Location
from asv_adapter.store.log import NewerFormat
from asv_adapter.store.reading import Reader
from asv_adapter.store.rows import Row
from asv_adapter.store.working_tree import WorkingTree


class Checked(Struct, array_like=True):
    """What the index notes of a view that was found right. Many results have the same bytes here."""

    signature: str
    dependencies: bytes
    stamp: str
    shown: bytes


class View:
    def __init__(self, reader: Reader, tree: WorkingTree, secure: Callable[[ResultFiles], Location]) -> None:
        """`secure` logs what only the result's other files hold."""
        self._reader, self._secure = reader, secure
        self._present, self._translator = reader.present, reader.present.translator
        self.benchmarks = BenchmarkList(reader, tree)

    def update(self, location: Location) -> None:
        self._project(location, migrate=True)

    def update_all(self, migrate: bool, thorough: bool) -> None:
        """Without `migrate`, format 1 stays as it is wherever its view is right.

        Unless `thorough`, a result that the index has never seen is taken on trust while the benchmarks are
        as they were. A fresh clone then need not read the whole history to add one commit.
        """
        # Stored runs can teach the catalog, such as that a time is not in seconds. That bears on all results.
        known = None
        while known != self._present.catalog.encode():
            known = self._present.catalog.encode()
            self._present.refresh()
            shown = self._check_all(migrate, trusting=not thorough and self.benchmarks.are_as_last_seen())
        is_format_1 = layout.has_format_1(self._reader.folder) and not self._reader.editions.folder.exists()
        self.benchmarks.save(shown, keep_format_1=is_format_1 and not migrate)

    def _check_all(self, migrate: bool, trusting: bool) -> set[tuple[str, str]] | None:
        """What all results show between them. None if that is unknown, as when one is damaged."""
        stamp = cache(lambda packed: self._present.stamp(codec.unpack(packed, list[Dependency])))
        defined: set[bytes] = set()
        all_shown: set[bytes | None] = set()
        for location in layout.locations(self._reader.folder):
            checked = self._reader.index.get("view", location.key, "", Checked)
            must_migrate = migrate and location.format_1.exists()
            if checked and checked.signature == location.signature() and not must_migrate:
                if checked.shown not in defined and self.benchmarks.has_all(
                    codec.unpack(checked.shown, Shown)
                ):
                    defined.add(checked.shown)
                if checked.stamp == stamp(checked.dependencies) and checked.shown in defined:
                    all_shown.add(checked.shown)
                    continue
            is_trusted = trusting and not (checked or must_migrate) and _looks_whole(location.view)
            all_shown.add(None if is_trusted else self._project(location, migrate, stamp))
        if None in all_shown:
            return None
        return {pair for shown in all_shown if shown for pair in codec.unpack(shown, Shown)}

    def _project(
        self, location: Location, migrate: bool, stamp: Callable[[bytes], str] | None = None
    ) -> bytes | None:
        """Returns what the result shows, or None if it is damaged."""
        reader, present = self._reader, self._present
        try:
            files = reader.files(location)
            if present.chooses_versions:
                files.take_over(self._with_other_versions(files))
            result = reader.result_of(files.contents())
            ours, slots = result.view_rows()
            is_right = _is_right(files, ours)
        except NewerFormat:
            raise
        except DAMAGE:
            if location.view.exists() and _is_cut_short(location.view):
                set_aside(location, "cut short")
                return b""
            return None
        shown = self.benchmarks.take_in(slots, files, result.handwritten_rows[0])
        if not is_right or (migrate and files.has_format_1):
            location = self._secure(files)
            result.contents.damage = files.damage
        if not is_right:
            self.write(files, ours)
        if location.logs:
            self._mend_machine_file(location, files.origin)
        signature = location.signature()
        if location.logs and not present.chooses_versions:
            reader.index.put("contents", location.key, signature, result.contents)
        dependencies = [(summary.method, summary.inputs) for summary in result.contents.summaries]
        packed = codec.pack(dependencies)
        checked = Checked(
            signature, packed, stamp(packed) if stamp else present.stamp(dependencies), codec.pack(shown)
        )
        reader.index.put("view", location.key, "", checked)
        return checked.shown

    def _with_other_versions(self, files: ResultFiles) -> list[str]:
        """Rows of stock asv's whose version the config declares equal to another."""
        column = files.columns.index("version")
        versions = (
            (name, row[column]) for name, row in files.rows.items() if len(row) > column and row[column]
        )
        handwritten = self._translator.handwritten
        return [
            name
            for name, own in versions
            if name in handwritten and self._present.handwritten_version(name, own) != own
        ]

    def write(self, files: ResultFiles, ours: Mapping[str, Row]) -> None:
        """The rows of stock asv's stay as they are, and `ours` replace all others."""
        earlier = files.sides[0] if files.sides else {}
        encoded = {
            name: row if files.columns == rows.COLUMNS else Row.decode(files.columns, row).encode()
            for name, row in files.rows.items()
        }
        for name, row in sorted(ours.items()):
            if (old := earlier.get("results", {}).get(name)) and len(old) == len(rows.COLUMNS):
                row.profile = old[-1] if old[2] == row.version else None
            encoded[name] = row.encode(self.benchmarks.axes_of(name))
        if files.view_error:
            layout.set_aside(
                files.location.view, f"{type(files.view_error).__name__}: {files.view_error}"[:100]
            )
        write_atomically({files.location.view: rows.encode_asv_file(files.origin, encoded, earlier)})

    def _mend_machine_file(self, location: Location, origin: Origin) -> None:
        path = location.view.with_name(layout.MACHINE)
        if not path.exists() or len(conflict_sides(path.read_bytes())) > 1:
            write_atomically({path: machine_file(origin)})


def _is_right(files: ResultFiles, ours: Mapping[str, Row]) -> bool:
    if len(files.sides) != 1:
        return False
    (side,) = files.sides
    written = {
        name: Row.decode(files.columns, row)
        for name, row in side["results"].items()
        if name not in files.rows
    }
    return all(_is_row_right(written.get(name), ours.get(name)) for name in written.keys() | ours.keys())


def _is_row_right(written: Row | None, wanted: Row | None) -> bool:
    """A gap, or a case that was added since, is no reason to write a file again."""
    cells: Iterable[Any] = written.cells.items() if written else ()
    if any(not cell.is_gap and not (wanted and params in wanted.cells) for params, cell in cells):
        return False
    if wanted is None:
        return True
    if written is None or written.version != wanted.version:
        return False
    return all(
        (found := written.cells.get(params)) is not None
        and (found.is_gap if cell.is_gap else found.shows(cell.value))
        and len(found.samples or ()) == len(cell.samples or ())
        for params, cell in wanted.cells.items()
    )


def _looks_whole(path: Path) -> bool:
    """A conflict in a file of one line leaves a marker at its end."""
    return path.exists() and not _is_cut_short(path)


def _is_cut_short(path: Path) -> bool:
    """asv writes in place, so a kill or a full disk leaves such a file."""
    with path.open("rb") as file:
        file.seek(max(0, os.path.getsize(path) - 64))
        return not file.read().rstrip().endswith(b"}")


def set_aside(location: Location, why: str) -> None:
    for path in (location.view, location.format_1):
        if path.exists():
            layout.set_aside(path, why)


def machine_file(origin: Origin) -> bytes:
    fields = {
        key: value
        for key, value in origin.params.items()
        if key != "python" and key not in origin.requirements
    }
    return json.dumps({**fields, "machine": origin.machine, "version": 1}, indent=4, sort_keys=True).encode()
