"""A run's inputs: the helpers and data files that it took from the working tree.

A method's version covers only the code that it can reach in its own files, which is known before it
runs. The rest shows once it has run, and is stored with the run as `{key: digest}`. A key is one of:

    perf/data.csv            a file's content
    helpers/text.py::a,b     those definitions of a module, and its top-level effects
    perf/samples/            all files below a folder, or with a trailing `?` only their names
"""

import ast
import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath

from asv_adapter.guest.syntax import QUOTE, SourceFile, canonical, words_in
from asv_adapter.project.git import Git
from asv_adapter.project.project import Project
from asv_adapter.records import digest, now_ms

NAMES = "::"
ABSENT = "absent"
"""The digest of a file that a failed run looked for."""
MOST_FILES = 50
"""More data files than this count as their folders, to keep each run's record small."""
# Larger files are sampled, and files of larger folders count by size: every command checks these digests.
BLOCK_BYTES, MOST_BLOCKS, MOST_FILES_READ = 1 << 20, 64, 2000
LISTING_WORDS = {"listdir", "scandir", "glob", "iglob", "rglob", "iterdir", "walk", "list_files", "Glob"}
_SIBLING = re.compile(r"_?benchmark|(time|timeraw|track|mem|peakmem)_|params$|param_names$")
_NEVER_DATA = re.compile(r"(^|/)(\.git|__pycache__|[^/]+\.(egg|dist)-info)(/|$)")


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
        self._digests: dict[tuple[str, int, int], str] = {}
        self._modules: dict[tuple[str, int], SourceFile | None] = {}

    def digest(self, key: str) -> str | None:
        """None if the file is not there."""
        name, is_code, names = key.partition(NAMES)
        path = self._root / name.removesuffix("?") if name.endswith("/?") else self._root / name
        try:
            status = path.stat()
            stamp = key, status.st_size, status.st_mtime_ns
            if stamp not in self._digests:
                if name.endswith(("/", "/?")):
                    self._digests[stamp] = _folder_digest(path, only_names=name.endswith("?"))
                elif module := is_code and self._module(name):
                    self._digests[stamp] = digest(*map(canonical, _definitions(module, names.split(","))))
                else:
                    self._digests[stamp] = _file_digest(path)
            return self._digests[stamp]
        except OSError:
            return None

    def _module(self, name: str) -> SourceFile | None:
        path = self._root / name
        try:
            key = name, path.stat().st_mtime_ns
            if key not in self._modules:
                self._modules[key] = None
                self._modules[key] = SourceFile(str(path))
            return self._modules[key]
        except (OSError, SyntaxError, ValueError, RecursionError):
            return None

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
        opened = self._relative(reads.opened - reads.imported - reads.loaded - reads.covered)
        data = {name for name in opened if is_the_suites(name) or parts.intersection(name.split("/"))}
        missing = {name for name in data if not (self._root / name).exists()}
        # Compiled code, such as tf.data's, opens files unseen.
        data = (data - missing) or set(self._named_files(parts, own))
        data = {name for name in data if self._is_older(name, reads.started_at_ms)}
        keys += _data_keys(data, lists_folders=bool(words & LISTING_WORDS), own=own)
        found = {key: value for key in sorted(keys) if (value := self.digest(key))}
        return found | dict.fromkeys(sorted(missing)[:MOST_FILES] if failed else (), ABSENT)

    def _relative(self, files: Iterable[str]) -> Iterator[str]:
        project = self._project
        ours = (project.env_dir, project.results_dir, project.html_dir, project.catalog_path, project.path)
        for file in files:
            name = project.relative(Path(file))
            if not _NEVER_DATA.search(name) and not any(map(Path(file).is_relative_to, ours)):
                yield name

    def _is_older(self, name: str, time_ms: int) -> bool:
        path = self._root / name
        return path.is_file() and not time_ms <= path.stat().st_mtime_ns // 1_000_000 <= now_ms()

    def _helpers(self, words: set[str], entered: set[str], others: set[str], covered: set[str]) -> list[str]:
        """Follow the words through the modules, adding those of each definition that they reach."""
        reached: dict[str, set[str]] = {}
        from_helpers: set[str] = set()
        size = -1
        while size != (size := len(words) + len(from_helpers) + len(entered)):
            names = {word.removeprefix(QUOTE) for word in words}
            entered |= {name for name in others if _module_name(name) in names}
            entered |= {name for name in covered if _module_name(name) in from_helpers}
            for name in entered:
                if module := self._module(name):
                    reached[name] = _defined_names(module) & (from_helpers if name in covered else names)
                    from_helpers |= words_in(_definitions(module, reached[name]))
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

    def _named_files(self, parts: set[str], own: str | None) -> Iterator[str]:
        """The tracked files whose path the strings spell out, from the config's folder or the suite's."""
        patterns = [part for part in parts if re.fullmatch(r".*\*.*\.\w+", part)]
        for folder, files in self._tracked_data.items() if parts else ():
            is_own = own is not None and folder.startswith(own)
            steps = PurePosixPath(folder.removeprefix(own or "")).parts
            if parts.issuperset(steps):
                guesses = patterns if is_own or steps else []
                named = [f for f in files if f in parts or any(fnmatchcase(f, guess) for guess in guesses)]
                yield from (folder + file for file in named or (files if is_own and steps else ()))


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


def _member_names(member: ast.stmt) -> list[str]:
    targets = getattr(member, "targets", None) or [getattr(member, "target", member)]
    return [
        name for target in targets if (name := getattr(target, "id", None) or getattr(target, "name", ""))
    ]


def _defined_names(module: SourceFile) -> set[str]:
    members = (
        name for cls in module.classes.values() for member in cls.body for name in _member_names(member)
    )
    return module.scope.bindings.keys() | set(filter(_SIBLING.match, members))


def _definitions(module: SourceFile, names: Collection[str]) -> list[ast.AST]:
    """A class comes without the benchmarks and cases that are not named, so that those can come and go."""
    nodes = [statement.node for statement in module.scope.effects]
    for node in (
        statement.node for name in sorted(names) for statement in module.scope.bindings.get(name, ())
    ):
        if isinstance(node, ast.ClassDef):
            nodes += [*node.decorator_list, *node.bases, *node.keywords]
            nodes += [
                member
                for member in node.body
                if not any(_SIBLING.match(name) and name not in names for name in _member_names(member))
                and not (isinstance(member, ast.Expr) and isinstance(member.value, ast.Constant))
            ]
        else:
            nodes.append(node)
    return nodes


def _file_digest(path: Path) -> str:
    size, content = path.stat().st_size, hashlib.sha256()
    with path.open("rb") as file:
        if size <= BLOCK_BYTES * MOST_BLOCKS:
            content.update(file.read().replace(b"\r\n", b"\n"))  # git may check text out either way.
        else:
            content.update(str(size).encode())
            for block in range(MOST_BLOCKS):
                file.seek((size - BLOCK_BYTES) * block // (MOST_BLOCKS - 1))
                content.update(file.read(BLOCK_BYTES))
    return content.hexdigest()[:12]


def _folder_digest(folder: Path, only_names: bool) -> str:
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file())
    files = sorted(name for name in names if not _NEVER_DATA.search(name) and not name.endswith(".py"))
    if only_names:
        return digest(files)
    sizes = [(folder / name).stat().st_size for name in files]
    small = len(files) <= MOST_FILES_READ and sum(sizes) <= BLOCK_BYTES * MOST_BLOCKS
    return digest(files, [_file_digest(folder / name) for name in files] if small else sizes)


def file_of(key: str) -> str:
    return key.partition(NAMES)[0].removesuffix("?")
