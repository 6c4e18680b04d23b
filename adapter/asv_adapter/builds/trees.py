"""Installed files, kept ready with their bytecode, and hard-linked into an environment on demand."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from asv_adapter.builds.layout import read_note, write_note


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
