"""Which requirements mean a package in the repository, and where the commit's own copy of it is."""

import contextlib
import functools
import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from asv_adapter.builds.pyproject import read_table, strings
from asv_adapter.errors import BuildError

# Older releases of `packaging` refuse a URL without a scheme or a host, so the URL is split off first.
_WITH_URL = re.compile(r"(?:([\w.-]+\s*(?:\[[^\]]*\])?)\s*@\s*|(?=[./]|file:))(.+?)(?:\s+;(.*))?")
_PROJECT_ROOT = re.compile(r"^(file:///)?(\{root:uri\}|\$\{PROJECT_ROOT\})")


class Wanted(NamedTuple):
    """A requirement, in parts. A bare path has no name, and what cannot be parsed has no parts."""

    text: str
    name: str = ""
    extras: frozenset[str] = frozenset()
    url: str = ""
    marker: Marker | None = None

    @classmethod
    def parse(cls, text: str) -> "Wanted":
        url, rest = "", text
        if found := _WITH_URL.fullmatch(text.strip()):
            url, rest = found[2], (found[1] or "unnamed") + (f";{found[3]}" if found[3] else "")
        try:
            parsed = Requirement(rest)
        except InvalidRequirement:
            return cls(text)
        name = "" if found and not found[1] else canonicalize_name(parsed.name)
        return cls(text, name, frozenset(parsed.extras), url, parsed.marker)

    @property
    def is_for_an_extra(self) -> bool:
        return re.search(r"\bextra\b", str(self.marker)) is not None

    def for_an_installer(self) -> str:
        """An installer would take a marker that names an extra as false."""
        return (
            re.split(r"\s;" if self.url else ";", self.text)[0].strip() if self.is_for_an_extra else self.text
        )


class PackageLocator:
    def __init__(self, checkout: Path, working_tree: Path, python_version: str) -> None:
        self._checkout = checkout.resolve()
        self._working_tree = working_tree.resolve()
        self._read_table = functools.cache(_table_if_valid)
        self._python = {
            "python_full_version": python_version,
            "implementation_version": python_version,
            "python_version": python_version.rpartition(".")[0],
        }

    def applies(self, marker: Marker | None, extra: str = "") -> bool:
        try:
            return not marker or marker.evaluate({**self._python, "extra": extra})
        except (ValueError, KeyError):
            return False  # Such as a comparison with a kernel's release that is no valid version.

    def locate(self, wanted: Wanted, asker: Path) -> Path | None:
        """The folder or archive in the checkout. `asker` is the folder of the package that requires it."""
        asker = asker.resolve()
        if wanted.url:
            path = _path_of(wanted.url)
            return self._in_the_checkout(asker / path) if path else None
        root = self._workspace_root(asker)
        # A member of a uv workspace inherits the sources of its root.
        for folder in filter(None, (asker, root)):
            for source in self._sources(folder, wanted.name):
                if source.get("workspace"):
                    if member := self.members(root or asker).get(wanted.name):
                        return member
                    raise BuildError(
                        "A workspace member is missing.", f"{wanted.name} is no member of the uv workspace"
                    )
                if isinstance(path := source.get("path"), str):
                    # Git may ignore that path. pip reads no uv sources, and would ask the index.
                    with contextlib.suppress(BuildError):
                        return self._in_the_checkout(folder / path)
                return None
        return None

    def is_external(self, requirement: str, asker: Path) -> bool:
        try:
            return not self.locate(Wanted.parse(requirement), asker)
        except BuildError:
            return False  # It is in the repository, though not at this commit.

    def members(self, root: Path) -> dict[str, Path]:
        """By name, the packages of the uv workspace that has this root."""
        workspace = self._read_table(root, "tool", "uv", "workspace")
        included, excluded = (
            {path.resolve() for pattern in strings(workspace.get(key)) for path in _matches(root, pattern)}
            for key in ("members", "exclude")
        )
        names = {
            path: self._read_table(path, "project").get("name")
            for path in (root, *sorted(included - excluded))
        }
        return {canonicalize_name(name): path for path, name in names.items() if isinstance(name, str)}

    def _workspace_root(self, folder: Path) -> Path | None:
        for parent in (folder, *folder.parents):
            if not parent.is_relative_to(self._checkout):
                break
            if "workspace" in self._read_table(parent, "tool", "uv"):
                return parent if parent == folder or folder in self.members(parent).values() else None
        return None

    def _sources(self, folder: Path, name: str) -> list[Mapping[str, Any]]:
        table = self._read_table(folder, "tool", "uv", "sources")
        given: object = next((value for key, value in table.items() if canonicalize_name(key) == name), [])
        sources = [s for s in (given if isinstance(given, list) else [given]) if isinstance(s, dict)]
        return [s for s in sources if self.applies(Wanted.parse(f"a;{s.get('marker', '')}").marker)]

    def _in_the_checkout(self, given: Path) -> Path | None:
        path = given.resolve()
        if not path.is_relative_to(self._checkout):
            # `../sibling` leaves the repository, though it may end in the working tree, as env_dir does.
            leaves = given.is_relative_to(self._checkout) and ".." in given.parts
            if leaves or not path.is_relative_to(self._working_tree):
                return None
            # An absolute path into the user's checkout would give every commit the working tree's code.
            in_commit = self._checkout / path.relative_to(self._working_tree)
            if path.is_file() and not in_commit.exists():
                return None  # An archive that git does not track.
            path = in_commit
        if not path.exists():
            name = path.relative_to(self._checkout)
            raise BuildError("A path dependency is missing.", f"This commit requires {name}, and lacks it")
        return path


def _table_if_valid(folder: Path, *keys: str) -> dict[str, Any]:
    """A broken file must stop only the build of its own package."""
    try:
        return read_table(folder, *keys)
    except BuildError:
        return {}


def _matches(root: Path, pattern: str) -> list[Path]:
    """`Path.glob` refuses patterns such as ".", which uv takes."""
    return [root / name for name in glob.glob(pattern, root_dir=root, recursive=True)]


def _path_of(url: str) -> str | None:
    """None for a remote URL, and for a git URL that names its own revision."""
    parts = urlsplit(_PROJECT_ROOT.sub(".", url))
    is_local = parts.scheme in ("", "file") or (parts.scheme == "git+file" and "@" not in parts.path)
    if not is_local or parts.netloc not in ("", "localhost", "."):
        return None
    path = ("." if parts.netloc == "." else "") + unquote(parts.path)
    return os.path.join(path, *parse_qs(parts.fragment).get("subdirectory", []))
