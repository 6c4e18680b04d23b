"""Keeps benchmarks.json a view of the present benchmarks, and of the series that the results show."""

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from asv_adapter.codec import DAMAGE
from asv_adapter.files import write_atomically
from asv_adapter.records import Definition
from asv_adapter.series import naming
from asv_adapter.series.translation import Slot
from asv_adapter.store import definitions, last_seen, layout
from asv_adapter.store.contents import ResultFiles
from asv_adapter.store.last_seen import LastSeen
from asv_adapter.store.reading import Reader
from asv_adapter.store.rows import Row
from asv_adapter.store.table import implied_by
from asv_adapter.store.working_tree import WorkingTree

Shown = list[tuple[str, str]]
"""Benchmarks, each with the label of a translated series or else with nothing."""


class BenchmarkList:
    def __init__(self, reader: Reader, tree: WorkingTree) -> None:
        self._reader, self._tree = reader, tree
        self._present, self._translator = reader.present, reader.present.translator
        self._seen = LastSeen.read(reader.editions)
        self._was_whole = (
            _plain_definitions(reader.folder / layout.DEFINITIONS) is not None and not reader.listed[1]
        )
        now, before = json.loads(json.dumps(reader.listed))  # Copies that can be changed.
        self._definitions: definitions.Definitions = before | {
            name: definitions.merged(definition, before.get(name)) for name, definition in now.items()
        }
        self._guessed: dict[str, float] = {}
        """Hand-written benchmarks that are defined from a row, with that row's time."""

    def add(self, others: definitions.Definitions) -> None:
        """Take in another folder's list, for the rows of it that only asv's files hold."""
        for name, definition in others.items():
            if "adapter" in definition:
                self._definitions[name] = definitions.merged(
                    self._definitions.get(name, definition), definition
                )
            else:
                self._translator.handwritten.setdefault(name, definitions.with_code_version(definition))
        self._tree.handwritten.restore([*self._reader.listed, others])

    def are_as_last_seen(self) -> bool:
        """Whether nothing that bears on the view has changed since it was last checked in full."""
        then, now = self._seen, self._now_seen()
        if then and now:
            now.inputs |= {key: self._tree.inputs.digests.now(key) for key in then.inputs}
        return self._was_whole and then == now and not self._displaced()

    def _now_seen(self) -> LastSeen | None:
        assert self._reader.project
        return LastSeen.now(self._reader.project, self._present)

    def axes_of(self, name: str) -> Sequence[Sequence[str]]:
        defined = self._definitions.get(name) or self._translator.handwritten.get(name, {})
        return (
            [sorted(defined["params"][0], key=definitions.series_order)]
            if "adapter" in defined
            else defined.get("params", ())
        )

    def has_all(self, shown: Shown) -> bool:
        return all(
            label in self._definitions.get(name, {}).get("adapter", {}).get("series", ())
            if label
            else not self._needs_a_guess(name)
            for name, label in shown
        )

    def take_in(self, slots: Sequence[Slot], files: ResultFiles, logged: Mapping[str, Row]) -> Shown:
        """Define what one result shows: its translated series, stock asv's rows and the logged ones."""
        for slot in slots:
            self._translator.define(self._definitions, slot)
        return sorted(
            {(slot.benchmark, slot.params[0]) for slot in slots} | self._note_other_rows(files, logged)
        )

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
        return not self._reader.listed[0] or self._tree.handwritten.may_define(name)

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

    def save(self, shown: Collection[tuple[str, str]] | None = None, keep_format_1: bool = False) -> None:
        """Given all that the results show, this also drops the series that none does.

        With `keep_format_1`, nothing is written unless benchmarks.json must be.
        """
        displaced = self._displaced()
        self._update_handwritten()
        if shown is not None:
            self._drop_unshown(shown)
        self._update_translated()
        path = self._reader.folder / layout.DEFINITIONS
        has_changed = (self._definitions or path.exists()) and self._definitions != _plain_definitions(path)
        if keep_format_1 and not has_changed:
            return
        self._tree.keep_editions()
        self._tree.handwritten.keep(displaced)
        if has_changed:
            write_atomically({path: definitions.encode(self._definitions)})
        if shown is not None:
            (self._reader.folder / definitions.BEFORE_DISCOVERY).unlink(missing_ok=True)
        seen_path, seen = self._reader.editions.folder / last_seen.FILE, self._now_seen()
        if shown is not None and seen is None:
            seen_path.unlink(missing_ok=True)
        elif (
            seen
            and (stored := LastSeen.read(self._reader.editions)) != seen
            and (shown is not None or stored is None)
        ):
            write_atomically({seen_path: seen.encode()})

    def _displaced(self) -> list[Definition]:
        """The listed definitions of hand-written benchmarks that the working tree has in another version."""
        handwritten = self._translator.handwritten
        listed = (
            d
            for name, d in definitions.handwritten(self._reader.listed)
            if name in handwritten and d.get("code")
        )
        return [d for d in listed if d.get("version") != handwritten[d["name"]].get("version")]

    def _update_handwritten(self) -> None:
        for name, definition in self._translator.handwritten.items():
            older = self._definitions.get(name)
            own = definitions.merged(definition, older and definitions.with_code_version(older))
            self._definitions[name] = definitions.with_version(own, self._present.version_of(own))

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
    except (FileNotFoundError, *DAMAGE):
        return None
