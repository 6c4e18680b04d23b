"""Keeps asv's files a view of the logs. A file is rewritten only if what it shows has changed."""

import json
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from asv_adapter import codec
from asv_adapter.files import conflict_sides, write_atomically
from asv_adapter.records import Definition, Origin
from asv_adapter.series import naming
from asv_adapter.series.present import Dependency
from asv_adapter.store import definitions, layout, rows
from asv_adapter.store.contents import DAMAGE, ResultFiles
from asv_adapter.store.layout import Location
from asv_adapter.store.log import NewerFormat
from asv_adapter.store.reading import Reader
from asv_adapter.store.rows import Row
from asv_adapter.store.table import implied_by
from asv_adapter.store.working_tree import LAST_SEEN, WorkingTree

Shown = list[tuple[str, str]]
"""Benchmarks, each with the label of a translated series or else with nothing."""


class Checked(Struct, array_like=True):
    """What the index notes of a view that was found right. Many results have the same bytes here."""

    dependencies: bytes
    stamp: str
    shown: bytes


class View:
    def __init__(self, reader: Reader, tree: WorkingTree, secure: Callable[[ResultFiles], Location]) -> None:
        """`secure` logs what only the result's other files hold."""
        self._reader, self._tree, self._secure = reader, tree, secure
        self._present, self._translator = reader.present, reader.present.translator
        now, before = json.loads(json.dumps(reader.listed))
        self._definitions: definitions.Definitions = before | {
            name: definitions.merged(definition, before.get(name)) for name, definition in now.items()
        }
        self._guessed: dict[str, float] = {}
        """Hand-written benchmarks that are defined from a row, with that row's time."""

    def add_definitions(self, others: definitions.Definitions) -> None:
        """Those of another folder, for the rows of it that only asv's files hold."""
        for name, definition in others.items():
            if "adapter" in definition:
                self._definitions[name] = definitions.merged(
                    self._definitions.get(name, definition), definition
                )
        self._tree.add_definitions(others)

    def update(self, location: Location) -> None:
        self._project(location, migrate=True)

    def update_all(self, migrate: bool) -> None:
        """Without `migrate`, format 1 stays as it is wherever its view is right."""
        # Stored runs can teach the catalog, such as that a time is not in seconds. That bears on all results.
        learned = None
        while learned != (learned := self._present.catalog.encode()):
            self._present.refresh()
            shown = self._check_all(migrate)
        self.save_definitions(shown)

    def _check_all(self, migrate: bool) -> set[tuple[str, str]] | None:
        """What all results show between them. None if that is unknown, because one is damaged."""
        stamps: dict[bytes, str] = {}
        defined: set[bytes] = set()
        all_shown: set[bytes | None] = set()
        for location in layout.locations(self._reader.folder):
            checked = self._reader.index.get("view", location.key, location.signature(), Checked)
            if checked and not (migrate and location.format_1.exists()):
                if checked.dependencies not in stamps:
                    stamps[checked.dependencies] = self._present.stamp(
                        codec.unpack(checked.dependencies, list[Dependency])
                    )
                if checked.shown not in defined and self._are_defined(codec.unpack(checked.shown, Shown)):
                    defined.add(checked.shown)
                if checked.stamp == stamps[checked.dependencies] and checked.shown in defined:
                    all_shown.add(checked.shown)
                    continue
            all_shown.add(self._project(location, migrate, stamps))
        if None in all_shown:
            return None
        return {pair for shown in all_shown if shown for pair in codec.unpack(shown, Shown)}

    def _are_defined(self, shown: Shown) -> bool:
        return all(
            label in self._definitions.get(name, {}).get("adapter", {}).get("series", ())
            if label
            else not self._needs_a_guess(name)
            for name, label in shown
        )

    def _project(
        self, location: Location, migrate: bool, stamps: dict[bytes, str] | None = None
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
        for slot in slots:
            self._translator.define(self._definitions, slot)
        shown = {(slot.benchmark, slot.params[0]) for slot in slots} | self._note_other_rows(
            files, result.handwritten_rows[0]
        )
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
        stamp = (stamps or {}).get(packed) or present.stamp(dependencies)
        checked = Checked(packed, stamp, codec.pack(sorted(shown)))
        reader.index.put("view", location.key, signature, checked)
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
            defined = self._definitions.get(name) or self._translator.handwritten.get(name, {})
            is_translated = "adapter" in defined
            axes = (
                [sorted(defined["params"][0], key=definitions.series_order)]
                if is_translated
                else defined.get("params", ())
            )
            encoded[name] = row.encode(axes)
        if files.view_error:
            layout.set_aside(
                files.location.view, f"{type(files.view_error).__name__}: {files.view_error}"[:100]
            )
        write_atomically({files.location.view: rows.encode_asv_file(files.origin, encoded, earlier)})

    def _mend_machine_file(self, location: Location, origin: Origin) -> None:
        path = location.view.with_name(layout.MACHINE)
        if not path.exists() or len(conflict_sides(path.read_bytes())) > 1:
            write_atomically({path: machine_file(origin)})

    def _note_other_rows(self, files: ResultFiles, logged: Mapping[str, Row]) -> set[tuple[str, str]]:
        """For the rows that no translated run is behind."""
        shown: set[tuple[str, str]] = set()
        for name in (*files.rows, *logged):
            about = self._definitions.get(name, {}).get("adapter")
            if about or self._needs_a_guess(name):
                row = logged.get(name) or Row.decode(files.columns, files.rows[name])
                if about:
                    valued = (params[0] for params, cell in row.cells.items() if params and not cell.is_gap)
                    shown.update((name, label) for label in valued if label in about["series"])
                    continue
                self._guess_definition(name, row)
            shown.add((name, ""))
        return shown

    def _needs_a_guess(self, name: str) -> bool:
        if name in self._guessed:
            return True
        if name in self._translator.handwritten or name.startswith(f"{naming.MODULE}."):
            return False
        # Stock asv drops a deleted benchmark from the list, and that is no loss to make up for.
        return not self._reader.listed[0] or self._tree.may_define(name)

    def _guess_definition(self, name: str, row: Row) -> None:
        """Good enough for the site, until the suite is next listed."""
        if row.cells and (row.started_at_ms or 0) >= self._guessed.get(name, 0):
            self._guessed[name] = row.started_at_ms or 0
            axes = row.axes()
            guess: Definition = {
                "name": name,
                "code": "",
                "type": "track",
                "unit": "unit",
                **implied_by(name),
                "version": row.version,
            }
            guess |= {"params": axes, "param_names": [f"param{n}" for n, _ in enumerate(axes, 1)]}
            self._definitions[name] = definitions.merged(guess, self._definitions.get(name))

    def save_definitions(self, shown: Collection[tuple[str, str]] | None = None) -> None:
        """Given all that the results show, this also drops the series that none does."""
        displaced = self._update_handwritten()
        if shown is not None:
            self._drop_unshown(shown)
        self._update_translated()
        folder = self._reader.folder
        files: dict[Path, bytes] = {}
        seen, seen_path = self._tree.keep_editions(displaced), self._reader.editions.folder / LAST_SEEN
        if seen and (not seen_path.exists() or (shown is not None and seen_path.read_bytes() != seen)):
            files[seen_path] = seen
        path = folder / layout.DEFINITIONS
        if (self._definitions or path.exists()) and self._definitions != _plain_definitions(path):
            files[path] = definitions.encode(self._definitions)
        write_atomically(files)
        if shown is not None:
            (folder / definitions.BEFORE_DISCOVERY).unlink(missing_ok=True)
            if not seen:
                seen_path.unlink(missing_ok=True)

    def _update_handwritten(self) -> list[Definition]:
        """Returns the definitions of other versions that are no longer listed."""
        handwritten = self._translator.handwritten
        for name, definition in handwritten.items():
            older = self._definitions.get(name)
            own = definitions.merged(definition, older and definitions.with_code_version(older))
            self._definitions[name] = definitions.with_version(own, self._present.version_of(own))
        earlier = (
            definitions.with_code_version(d)
            for listed in self._reader.listed
            for d in listed.values()
            if d.get("code")
        )
        return [
            d
            for d in earlier
            if d["name"] in handwritten and d.get("version") != handwritten[d["name"]].get("version")
        ]

    def _drop_unshown(self, shown: Collection[tuple[str, str]]) -> None:
        now, before = self._reader.listed
        for name, definition in list(self._definitions.items()):
            if about := definition.get("adapter"):
                about["series"] = {
                    label: ids for label, ids in about["series"].items() if (name, label) in shown
                }
                is_wanted = bool(about["series"])
            else:
                is_wanted = name in now or name not in before or (name, "") in shown
            if not is_wanted:
                del self._definitions[name]

    def _update_translated(self) -> None:
        methods = self._present.catalog.methods
        for definition in self._definitions.values():
            if about := definition.get("adapter"):
                definition["params"] = [sorted(about["series"], key=definitions.series_order)]
                listed = (
                    methods[method_id].method
                    for method_id, _ in about["series"].values()
                    if method_id in methods
                )
                method = next(listed, None)
                if method and (definition["version"] != method.version or not definition["code"]):
                    definition.update(version=method.version, code=naming.inert(self._tree.source_of(method)))


def _plain_definitions(path: Path) -> object:
    try:
        return {name: d for name, d in json.loads(path.read_bytes()).items() if name != "version"}
    except DAMAGE:
        return None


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
