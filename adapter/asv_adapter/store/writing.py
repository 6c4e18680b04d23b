"""The store: adds runs to asv's results folder, atomically. Its user holds `layout.turn`."""

import functools
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from asv_adapter.errors import UserError
from asv_adapter.files import write_atomically
from asv_adapter.project.project import Project
from asv_adapter.records import Kind, Origin
from asv_adapter.series import naming, translation
from asv_adapter.series.catalog import Catalog
from asv_adapter.series.freshness import is_catalogued
from asv_adapter.series.translation import Definition, Slot, Translator
from asv_adapter.store import definitions, layout, sidecar
from asv_adapter.store.result import StoredResult, origin_of

# Stock asv overwrites benchmarks.json with what it has just discovered. This copy outlasts a kill.
EARLIER_DEFINITIONS = "benchmarks.before"
TRANSLATION_STAMP = ".translation"


class Store:
    def __init__(self, project: Project) -> None:
        self._project, self.folder = project, project.results_dir
        self.catalog = Catalog.load(project.catalog_path)
        self.translator = Translator(project.settings, self.catalog)
        self.definitions: definitions.Definitions = {}
        self._definitions_changed = False
        self._builds: dict[tuple[str, str], dict[str, list[Path]]] = {}
        self._defined_versions: dict[str, str] = {}
        self._owners: dict[Path, str] = {}
        self.load_definitions()

    def load_definitions(self) -> None:
        self.definitions = definitions.read(self.folder / layout.DEFINITIONS)
        if (self.folder / EARLIER_DEFINITIONS).exists():
            definitions.remove_placeholders(self.definitions)
            for name, older in definitions.read(self.folder / EARLIER_DEFINITIONS).items():
                self.definitions[name] = definitions.merged(self.definitions.get(name, older), older)
            self._definitions_changed = True
        own = {
            name: definition for name, definition in self.definitions.items() if "adapter" not in definition
        }
        self.translator.handwritten.update(own)
        for definition in self.definitions.values():
            self._note_version(definition)

    def _note_version(self, definition: Definition) -> None:
        for method_id, _ in definition.get("adapter", {}).get("series", {}).values():
            self._defined_versions[method_id] = definition["version"]

    def add_definition(self, definition: Definition) -> None:
        old = self.definitions.get(definition["name"])
        self.definitions[definition["name"]] = new = definitions.merged(definition, old)
        self._definitions_changed |= new != old
        self._note_version(new)

    def protect_definitions(self) -> None:
        """Call before stock asv discovers benchmarks, and `load_definitions` after it."""
        write_atomically({self.folder / EARLIER_DEFINITIONS: definitions.encode(self.definitions)})

    def open(self, origin: Origin) -> StoredResult:
        """The stored result, or an empty one. Two commits that share asv's 8 digits get a file each."""
        usual, longer = (
            layout.result_path(self.folder, origin.machine, prefix, origin.environment)
            for prefix in (origin.commit[:8], origin.commit)
        )
        if found := self.open_path(longer):
            return found
        found = self.open_path(usual)
        if self._owners.setdefault(usual, found.origin.commit if found else origin.commit) == origin.commit:
            return found or StoredResult(usual, origin, {}, self.translator)
        return StoredResult(longer, origin, {}, self.translator)

    def open_path(self, path: Path, rewritten: Collection[str] = ()) -> StoredResult | None:
        if not path.exists():
            return None
        try:
            data = json.loads(path.read_bytes())
            return StoredResult(path, origin_of(data), data, self.translator, rewritten)
        except sidecar.DAMAGE as error:
            layout.set_aside(path, f"{type(error).__name__}: {error}"[:100])
            return None

    def with_same_build(self, origin: Origin, digest: str) -> list[Path]:
        """The results of this machine and environment whose commit installs the same files."""
        return list(self._builds_of(origin).get(digest, ()))

    def _builds_of(self, origin: Origin) -> dict[str, list[Path]]:
        key = origin.machine, origin.environment
        if key not in self._builds:
            self._builds[key] = {}
            ending = layout.result_path(self.folder, origin.machine, "", origin.environment).name
            for path in layout.result_paths(self.folder / origin.machine):
                if path.name.lstrip("0123456789abcdef") == ending and sidecar.path_for(path).exists():
                    try:
                        digest = sidecar.read_header(sidecar.path_for(path)).build
                    except sidecar.DAMAGE:
                        continue  # It is reported when its own commit is opened.
                    self._builds[key].setdefault(digest or "", []).append(path)
        return self._builds[key]

    def save(self, *results: StoredResult) -> None:
        """Write the results, with the definitions and the catalog that they need: all, or none."""
        is_current = functools.cache(self._is_catalogued)
        for result in results:
            for slot in result.project():
                self._define(slot, is_current(slot.method.suite))
        files: dict[Path, bytes] = {}
        if self._definitions_changed:
            definitions.sort_series(self.definitions)
            files[self.folder / layout.DEFINITIONS] = definitions.encode(self.definitions)
        for result in results:
            if not (machine := result.path.with_name(layout.MACHINE)).exists():
                files[machine] = json.dumps(machine_of(result.origin), indent=4, sort_keys=True).encode()
            files |= result.encode(self.definitions)
        self.catalog.save()
        write_atomically(files)
        if self._definitions_changed:
            (self.folder / EARLIER_DEFINITIONS).unlink(missing_ok=True)
        self._definitions_changed = False
        for result in results:
            known = self._builds.get((result.origin.machine, result.origin.environment))
            if known is not None and result.path not in known.setdefault(result.header.build or "", []):
                known[result.header.build or ""].append(result.path)

    def _is_catalogued(self, suite: str) -> bool:
        try:
            suites = self._project.suites
        except UserError:
            return False  # Publishing and merging need no suite to be there.
        return suite in suites and is_catalogued(self._project, self.catalog, suites[suite])

    def _define(self, slot: Slot, catalog_is_current: bool) -> None:
        old = self.definitions.get(slot.benchmark)
        if slot.method.kind is Kind.ASV:
            if discovered := self.translator.handwritten.get(slot.benchmark):
                self.add_definition(discovered)
            return
        known = self.catalog.known(slot.method)
        self._definitions_changed |= old is None or slot.params[0] not in old["adapter"]["series"]
        self.translator.define(self.definitions, slot)
        definition = self.definitions[slot.benchmark]
        # A stale catalog's version would hide newer results from the site.
        earlier = None if catalog_is_current else self._defined_versions.get(slot.method.id)
        current: dict[str, Any] = {"version": earlier or known.method.version}
        self._defined_versions[slot.method.id] = current["version"]
        if slot.method.source and slot.method.version == current["version"]:
            current["code"] = naming.inert(slot.method.source)
        self._definitions_changed |= not current.items() <= definition.items()
        definition.update(current)
        if not translation.is_placeholder(slot.series):
            stand_in = translation.placeholder(slot.method, known)
            if definitions.remove(self.definitions, stand_in.benchmark, stand_in.params[0]):
                # Failures at other commits now have real series to show under.
                self._definitions_changed = True
                (self.folder / TRANSLATION_STAMP).unlink(missing_ok=True)

    def refresh(self) -> None:
        """After a change of unit, direction or the like, move the stored history along."""
        overrides = [
            (o.match.pattern, o.quantity, o.unit, o.direction, o.total, o.extras)
            for o in self.translator.settings.overrides
        ]
        facts = (
            (key, k.not_seconds, k.varying, k.first_arguments) for key, k in self.catalog.methods.items()
        )
        learned = sorted(fact for fact in facts if any(fact[1:]))
        stamp = f"1 {naming.digest([o for o in overrides if any(o[2:])], learned)}\n".encode()
        stamp_path = self.folder / TRANSLATION_STAMP
        if not stamp_path.exists() or stamp_path.read_bytes() != stamp or self._has_joinable_imports():
            self._translate_again()
            write_atomically({stamp_path: stamp})
        self.save()

    def drop_removed(self) -> None:
        """After `asv rm`, remove the details too, or they would come back with the next run."""
        for details in self.folder.glob(f"*/*{sidecar.SUFFIX}"):
            if result := self.open_path(details.with_suffix(".json")):
                self.save(result)
            else:
                details.unlink(missing_ok=True)

    def _has_joinable_imports(self) -> bool:
        imported = (
            d["adapter"]
            for d in self.definitions.values()
            if d.get("adapter", {}).get("kind") == Kind.IMPORTED
        )
        return any(
            self.translator.reporter_of(name) for about in imported for _, name in about["series"].values()
        )

    def _translate_again(self) -> None:
        before: set[tuple[str, str]] = set()
        after: set[tuple[str, str]] = set()
        for path in layout.result_paths(self.folder):
            if sidecar.path_for(path).exists() and (result := self.open_path(path)):
                before |= result.translated_series()
                result.translate_again()
                self.save(result)
                after |= result.translated_series()
        for benchmark, label in before - after:
            self._definitions_changed |= definitions.remove(self.definitions, benchmark, label)


def machine_of(origin: Origin) -> dict[str, Any]:
    fields = {
        key: value
        for key, value in origin.params.items()
        if key != "python" and key not in origin.requirements
    }
    return {**fields, "machine": origin.machine, "version": 1}
