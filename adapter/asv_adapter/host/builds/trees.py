"""Installed files, kept ready with their bytecode, and hard-linked into an environment on demand."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from asv_adapter.host.builds.layout import Layout, read_note, write_note

SOURCE_FOLDER = "source"
"""Under the prefix: the files of a commit that has no packaging metadata."""


class Tree(NamedTuple):
    """One distribution's files, laid out under `folder/files` as under an environment's prefix."""

    folder: Path
    stamps: Mapping[str, list[int]]
    """The size and time of each file, to notice a write through one of its links."""
    facts: Mapping[str, Any]

    @classmethod
    def seal(cls, folder: Path, **facts: object) -> "Tree":
        stamps = {name: _stamp(entry.path) for name, entry in walk(folder / "files")}
        write_note(folder / "tree.json", stamps=stamps, facts=facts)
        return cls(folder, stamps, facts)

    @classmethod
    def load(cls, folder: Path) -> "Tree | None":
        note = read_note(folder / "tree.json")
        return cls(folder, **note) if note else None

    def is_intact(self, names: Iterable[str] | None = None) -> bool:
        try:
            return all(
                _stamp(f"{self.folder}/files/{name}") == self.stamps[name] for name in names or self.stamps
            )
        except FileNotFoundError:
            return False


def _stamp(path: str) -> list[int]:
    status = os.lstat(path)
    return [status.st_size, status.st_mtime_ns]


def walk(folder: Path | str, skip: str = "", start: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each file and symbolic link below a folder, with its relative name."""
    with os.scandir(folder) as scan:
        entries = [entry for entry in scan if entry.name != skip]
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from walk(entry.path, skip, f"{start}{entry.name}/")
        else:
            yield start + entry.name, entry


def link(names: Iterable[str], source: Path, target: Path) -> None:
    made = set()
    for name in names:
        old, new = f"{source}/{name}", f"{target}/{name}"
        if (parent := os.path.dirname(new)) not in made:
            os.makedirs(parent, exist_ok=True)
            made.add(parent)
        try:
            os.link(old, new, follow_symlinks=False)
        except OSError:
            # The name is taken, or the file system has no hard links.
            Path(new).unlink(missing_ok=True)
            shutil.copy2(old, new, follow_symlinks=False)


def remove(names: Iterable[str], prefix: Path) -> None:
    """Delete files, their bytecode, and the folders that this empties: those would still import."""
    stems: dict[str, set[str]] = {}
    for name in names:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(f"{prefix}/{name}")
        parent, _, file = name.rpartition("/")
        stems.setdefault(parent, set()).add(file.partition(".")[0])
    for parent in sorted(stems, reverse=True):
        cache = prefix / parent / "__pycache__"
        for file in os.listdir(cache) if cache.is_dir() else ():
            if file.partition(".")[0] in stems[parent]:
                (cache / file).unlink()
        for folder in (cache, *cache.parents):
            try:
                folder.rmdir()
            except FileNotFoundError:
                continue
            except OSError:
                break


class Placement:
    """Which trees are linked into an environment."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._note = layout.work / "placed.json"

    def arrange(self, wanted: Sequence[Path], project: Tree | None = None) -> bool:
        """Leave just these distributions and the project. False if one of the former is damaged."""
        note = read_note(self._note)
        placed: dict[str, list[str]] = note.get("placed", {})
        present = set(os.listdir(self._layout.site))
        kept = {
            key: entries
            for key, entries in placed.items()
            if Path(key) in wanted and present.issuperset(entries)
        }
        loaded = [Tree.load(folder) for folder in wanted if str(folder) not in kept]
        adding = [tree for tree in loaded if tree and tree.is_intact()]
        if len(adding) < len(loaded):
            return False
        self._note.unlink(missing_ok=True)
        if note:
            self._clear(placed, kept, note["project"])
        else:
            self._delete(entry for entry in present if not entry.startswith("_virtualenv"))
        for tree in [*adding, project] if project else adding:
            link(tree.stamps, tree.folder / "files", self._layout.prefix)
        self._record(kept, adding, project)
        return True

    @contextlib.contextmanager
    def installer_at_work(self) -> Iterator[list[Tree]]:
        """The caller lists the trees that the installer added. After a failure all is linked afresh."""
        placed = read_note(self._note).get("placed", {})
        self._note.unlink(missing_ok=True)
        added: list[Tree] = []
        yield added
        present = set(os.listdir(self._layout.site))
        self._record({key: top for key, top in placed.items() if present.issuperset(top)}, added, None)

    def _record(self, kept: Mapping[str, list[str]], added: Sequence[Tree], project: Tree | None) -> None:
        entries = {str(tree.folder): sorted(self._layout.top_level(tree.stamps)) for tree in added}
        write_note(self._note, placed={**kept, **entries}, project=list(project.stamps) if project else [])

    def _clear(
        self, placed: Mapping[str, list[str]], kept: Mapping[str, list[str]], project: Sequence[str]
    ) -> None:
        leaving = list(project)
        for key in placed.keys() - kept.keys():
            if tree := Tree.load(Path(key)):
                leaving += tree.stamps
        # Whole folders go where they can, and with them whatever a benchmark wrote there.
        shared = {"__pycache__"}.union(*kept.values())
        self._delete(self._layout.top_level(leaving) - shared)
        remove(leaving, self._layout.prefix)
        self._layout.site.mkdir(parents=True, exist_ok=True)

    def _delete(self, entries: Iterable[str]) -> None:
        for path in (self._layout.site / entry for entry in entries):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        shutil.rmtree(self._layout.prefix / SOURCE_FOLDER, ignore_errors=True)
