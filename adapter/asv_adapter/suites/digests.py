"""The digest of an input, now or at an earlier time. An input's key is one of:

perf/data.csv            a file's content
helpers/text.py::a,b     those definitions of a module, and its top-level effects
perf/samples/            all files below a folder, or with a trailing `?` only their names
"""

import ast
import contextlib
import hashlib
import re
import shutil
import tempfile
from collections.abc import Collection
from functools import cache
from pathlib import Path

from asv_adapter.errors import UserError
from asv_adapter.guest.syntax import SourceFile, canonical
from asv_adapter.project.git import Git
from asv_adapter.records import ABSENT, digest

NAMES = "::"
# Larger files are sampled, and files of larger folders count by size: every command checks these digests.
BLOCK_BYTES, MOST_BLOCKS, MOST_FILES_READ = 1 << 20, 64, 2000
NEVER_DATA = re.compile(r"(^|/)(\.git|__pycache__|[^/]+\.(egg|dist)-info)(/|$)")
_SIBLING = re.compile(r"_?benchmark|(time|timeraw|track|mem|peakmem)_|params$|param_names$")


class Digests:
    def __init__(self, root: Path) -> None:
        self._root, self._git = root, Git(root)
        self._digests: dict[tuple[str, int, int], str] = {}
        self._modules: dict[tuple[str, int], SourceFile | None] = {}
        self._commits, self._at_commit = cache(self._commits_of), cache(self._digest_at_commit)

    def now(self, key: str) -> str | None:
        """None for a missing file that git never had, such as a download that this machine lacks."""
        return self.on_disk(key) or (ABSENT if self._commits(file_of(key)) else None)

    def at(self, key: str, time_ms: int, was_there: bool) -> str | None:
        """As far as git and the file's date tell. `was_there` allows for a file not yet committed then."""
        path = self._root / file_of(key)
        if path.is_file() and path.lstat().st_mtime_ns // 1_000_000 <= time_ms:
            return self.on_disk(key)
        commits = self._commits(file_of(key))
        if earlier := [commit for commit, date_ms in commits if date_ms <= time_ms]:
            return self._at_commit(key, earlier[0])
        if not commits:
            return None
        return self._at_commit(key, commits[-1][0]) if was_there else ABSENT

    def _commits_of(self, name: str) -> list[tuple[str, int]]:
        """Those that changed the file, newest first, each with the end of the second in which it did."""
        with contextlib.suppress(UserError):
            lines = self._git.output("log", "--first-parent", "--format=%H %ct", "--", f":(literal){name}")
            return [(commit, int(date) * 1000 + 999) for commit, date in map(str.split, lines.splitlines())]
        return []

    def _digest_at_commit(self, key: str, commit: str) -> str | None:
        name = f":(literal){file_of(key)}"
        with contextlib.suppress(UserError), tempfile.TemporaryDirectory() as folder:
            if not self._git.output("ls-tree", commit, "--", name):
                return ABSENT
            if not self._git.output("diff", "--name-only", commit, "--", name):
                return self.on_disk(key)
            self._git.output("archive", f"--output={folder}/then.zip", commit, "--", name)
            shutil.unpack_archive(f"{folder}/then.zip", f"{folder}/then")
            return Digests(Path(folder, "then")).on_disk(key)
        return None

    def on_disk(self, key: str) -> str | None:
        """None if the file is not there."""
        name, is_code, names = key.partition(NAMES)
        path = self._root / name.removesuffix("?") if name.endswith("/?") else self._root / name
        try:
            status = path.stat()
            stamp = key, status.st_size, status.st_mtime_ns
            if stamp not in self._digests:
                if name.endswith(("/", "/?")):
                    self._digests[stamp] = _folder_digest(path, only_names=name.endswith("?"))
                elif module := is_code and self.module(name):
                    self._digests[stamp] = digest(*map(canonical, definitions(module, names.split(","))))
                else:
                    self._digests[stamp] = _file_digest(path)
            return self._digests[stamp]
        except OSError:
            return None

    def module(self, name: str) -> SourceFile | None:
        path = self._root / name
        try:
            key = name, path.stat().st_mtime_ns
            if key not in self._modules:
                self._modules[key] = None
                self._modules[key] = SourceFile(str(path))
            return self._modules[key]
        except (OSError, SyntaxError, ValueError, RecursionError):
            return None


def _member_names(member: ast.stmt) -> list[str]:
    targets = getattr(member, "targets", None) or [getattr(member, "target", member)]
    return [
        name for target in targets if (name := getattr(target, "id", None) or getattr(target, "name", ""))
    ]


def defined_names(module: SourceFile) -> set[str]:
    members = (
        name for cls in module.classes.values() for member in cls.body for name in _member_names(member)
    )
    return module.scope.bindings.keys() | set(filter(_SIBLING.match, members))


def definitions(module: SourceFile, names: Collection[str]) -> list[ast.AST]:
    """A class comes without the benchmarks and cases that are not named, so that those can come and go."""
    nodes = [s.node for s in module.scope.effects if not _is_about_a_sibling(s.node, names)]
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


def _is_about_a_sibling(node: ast.AST, names: Collection[str]) -> bool:
    """Such as `time_other.timeout = 9`, or `time_this.params = [1, 2]`."""
    return isinstance(node, ast.Assign) and all(
        isinstance(target, ast.Attribute)
        and isinstance(target.value, ast.Name)
        and any(_SIBLING.match(name) and name not in names for name in (target.value.id, target.attr))
        for target in node.targets
    )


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
    files = sorted(name for name in names if not NEVER_DATA.search(name) and not name.endswith(".py"))
    if only_names:
        return digest(files)
    sizes = [(folder / name).stat().st_size for name in files]
    small = len(files) <= MOST_FILES_READ and sum(sizes) <= BLOCK_BYTES * MOST_BLOCKS
    return digest(files, [_file_digest(folder / name) for name in files] if small else sizes)


def file_of(key: str) -> str:
    return key.partition(NAMES)[0].removesuffix("?")
