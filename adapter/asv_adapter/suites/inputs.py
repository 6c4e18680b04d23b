"""A run's inputs: the helpers and data files that it took from the working tree.

A method's version covers only the code that it can reach in its own files, which is known before it
runs. The rest shows once it has run, and is stored with the run as `{key: digest}`. digests.py has the keys.
"""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath

from asv_adapter.guest.syntax import QUOTE, words_in
from asv_adapter.project.git import Git
from asv_adapter.project.project import Project, possible_modules
from asv_adapter.records import ABSENT, now_ms
from asv_adapter.suites.digests import NAMES, NEVER_DATA, Digests, defined_names, definitions

MOST_FILES = 50
"""More data files than this count as their folders, to keep each run's record small."""
LISTING_WORDS = {"listdir", "scandir", "glob", "iglob", "rglob", "iterdir", "walk", "list_files", "Glob"}
ASV_HOOKS = ("setup", "setup_cache", "teardown")


@dataclass
class Reads:
    """What a source saw of one method. Files are absolute paths."""

    words: set[str] = field(default_factory=set)
    """The names and strings in its code, its arguments and its suite's settings."""
    imported: set[str] = field(default_factory=set)
    """Modules that count whether or not its code names them."""
    loaded: set[str] = field(default_factory=set)
    """Modules that count only if its code names them."""
    covered: set[str] = field(default_factory=set)
    """Modules that its version already follows."""
    opened: set[str] = field(default_factory=set)
    started_at_ms: int = 0
    """A file that has changed since is the benchmark's output."""


class Inputs:
    def __init__(self, project: Project) -> None:
        self._project, self._root = project, project.root
        self.digests = Digests(project.root)

    def of(self, reads: Reads, folder: Path | None, built: bool, failed: bool) -> dict[str, str]:
        """`folder` is where the suite keeps its own files, if they can be told from the project's."""
        own = f"{self._project.relative(folder.resolve())}/" if folder else None

        def is_the_suites(name: str) -> bool:
            # Where nothing is built, the project itself runs from the working tree.
            return built or (own is not None and name.startswith(own))

        imported, loaded, covered = (
            set(filter(is_the_suites, self._relative(files)))
            for files in (reads.imported, reads.loaded, reads.covered)
        )
        words = set(reads.words)
        keys = self._helpers(words, imported - covered, (imported | loaded) - covered, covered)

        parts = {part for word in words if word.startswith(QUOTE) for part in word[1:].split("/")}
        opened = set(self._relative(reads.opened - reads.imported - reads.loaded - reads.covered))
        missing = {name for name in opened if not os.path.exists(self._root / name)}
        seen = opened - missing
        # Compiled code, such as tf.data's, opens files unseen.
        data = seen | set(self._named_files(parts, own, {posixpath.dirname(name) for name in seen}))
        data = {name for name in data if is_the_suites(name) or self._is_named_data(name, parts)}
        # A name that the code does not spell out may be anything, such as a token from the environment.
        spelled = {name for name in missing if posixpath.basename(name) in parts}
        searched = {posixpath.dirname(name) for name in missing - spelled} - {""}
        keys += [f"{parent}/?" for parent in searched if failed]
        data = {name for name in data if self._is_older(name, reads.started_at_ms)}
        keys += _data_keys(data, lists_folders=bool(words & LISTING_WORDS), own=own)
        found = {key: value for key in sorted(keys) if (value := self.digests.on_disk(key))}
        return found | dict.fromkeys(sorted(spelled)[:MOST_FILES] if failed else (), ABSENT)

    def of_handwritten(self, benchmark: str) -> list[str]:
        """The keys that can be told without running it, for values that stock asv measured."""
        parts, folder = benchmark.split("."), self._project.benchmark_dir
        loaded = set(map(str, self._project.handwritten_files()))
        own = set(map(str, possible_modules(folder, benchmark)))
        reads = Reads({*parts[-2:], *ASV_HOOKS}, own & loaded, loaded, started_at_ms=now_ms() + 1)
        return list(self.of(reads, folder, built=False, failed=False))

    def _is_named_data(self, name: str, parts: set[str]) -> bool:
        """Whether the strings spell out its folder, and that is none of the project's packages."""
        path = PurePosixPath(name)
        in_package = any((self._root / folder / "__init__.py").exists() for folder in path.parents[:-1])
        return parts.issuperset(path.parent.parts or path.parts) and not in_package

    def _relative(self, files: Iterable[str]) -> Iterator[str]:
        project = self._project
        ours = (project.env_dir, project.results_dir, project.html_dir, project.catalog_path, project.path)
        for file in files:
            name = project.relative(Path(file))
            if not NEVER_DATA.search(name) and not any(map(Path(file).is_relative_to, ours)):
                yield name

    def _is_older(self, name: str, time_ms: int) -> bool:
        path = self._root / name
        return path.is_file() and not time_ms <= path.stat().st_mtime_ns // 1_000_000 <= now_ms()

    def _helpers(self, words: set[str], entered: set[str], others: set[str], covered: set[str]) -> list[str]:
        """Follow the words through the modules, adding those of each definition that they reach."""
        reached: dict[str, set[str]] = {}
        from_helpers: set[str] = set()
        followed = 0
        while followed < len(words) + len(from_helpers) + len(entered):
            followed = len(words) + len(from_helpers) + len(entered)
            names = {word.removeprefix(QUOTE) for word in words}
            entered |= {name for name in others if _module_name(name) in names}
            entered |= {name for name in covered if _module_name(name) in from_helpers}
            for name in entered:
                if module := self.digests.module(name):
                    reached[name] = defined_names(module) & (from_helpers if name in covered else names)
                    from_helpers |= words_in(definitions(module, reached[name]))
            words |= from_helpers
        code = [f"{name}{NAMES}{','.join(sorted(names))}" for name, names in reached.items()]
        return code + sorted(entered - reached.keys())

    @cached_property
    def _tracked_data(self) -> dict[str, list[str]]:
        """The names of git's files other than Python, by folder."""
        files = (
            str(self._root / name) for name in Git(self._root).tracked_files() if not name.endswith(".py")
        )
        folders: dict[str, list[str]] = {}
        for name in self._relative(files):
            folder, slash, file = name.rpartition("/")
            folders.setdefault(folder + slash, []).append(file)
        return folders

    def _named_files(self, parts: set[str], own: str | None, read_from: set[str]) -> Iterator[str]:
        """The tracked files whose path the strings spell out, from the config's folder or the suite's.

        A pattern or a folder's name stands for its files, unless the method was seen to choose among those.
        """
        patterns = [part for part in parts if re.fullmatch(r".*\*.*\.\w+", part)]
        for folder, files in self._tracked_data.items() if parts else ():
            is_own = own is not None and folder.startswith(own)
            steps = PurePosixPath(folder.removeprefix(own or "")).parts
            if parts.issuperset(steps):
                is_unseen = folder.rstrip("/") not in read_from
                guesses = patterns if is_unseen and (is_own or steps) else []
                named = [f for f in files if f in parts or any(fnmatchcase(f, guess) for guess in guesses)]
                yield from (
                    folder + file for file in named or (files if is_unseen and is_own and steps else ())
                )


def _data_keys(files: set[str], lists_folders: bool, own: str | None) -> list[str]:
    # The config's folder and the suite's hold other things too, which come and go.
    folders = {f"{folder}/" for name in files if (folder := name.rpartition("/")[0])} - {own}
    if len(files) <= MOST_FILES:
        return [*files, *(f"{folder}?" for folder in folders if lists_folders)]
    if len(folders) > MOST_FILES and (common := os.path.commonpath(folders)) and f"{common}/" != own:
        folders = {f"{common}/"}
    return [*folders, *(name for name in files if not name.startswith(tuple(folders)))]


def _module_name(name: str) -> str:
    path = PurePosixPath(name)
    return path.parent.name if path.stem == "__init__" else path.name.partition(".")[0]
