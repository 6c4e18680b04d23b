"""Where things are in an environment's folder, and the notes that we keep there."""

import hashlib
import json
import os
import re
from collections.abc import Iterable
from functools import cached_property
from importlib.metadata import PathDistribution
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from asv_adapter.files import write_atomically

NOTES_VERSION = 1
SOURCE_FOLDER = "source"
"""Under the prefix: the files of a commit that has no packaging metadata."""
INCREMENTAL_FOLDER = "incremental"
"""Under the prefix: for build commands to keep between commits, unless one was cut short."""


class Layout:
    def __init__(self, prefix: Path) -> None:
        self.prefix = prefix
        self.python = prefix / "bin" / "python"
        self.checkout = prefix / "project"
        self.work = prefix / "adapter"

    @cached_property
    def site(self) -> Path:
        # Conda links python3.1 to python3.11.
        folders = self.prefix.glob("lib/*/site-packages")
        return next(folder for folder in folders if not folder.parent.is_symlink())

    @cached_property
    def site_name(self) -> str:
        """The start of the name, relative to the prefix, of each file in site-packages."""
        return f"{self.site.relative_to(self.prefix)}/"

    @cached_property
    def python_version(self) -> str:
        """Such as 3.12.4. For an environment that the standard library's venv made."""
        settings = (self.prefix / "pyvenv.cfg").read_text(encoding="utf-8")
        return str(re.findall(r"^version = (\d+\.\d+\.\d+)", settings, re.MULTILINE)[0])

    def bytecode(self, source: str) -> str:
        """Where the environment's Python caches a source file."""
        parent, _, file = source.removesuffix(".py").rpartition("/")
        tag = self.site.parent.name.replace("python", "cpython-").replace(".", "").removesuffix("t")
        return f"{parent}/__pycache__/{file}.{tag}.pyc"

    def top_level(self, names: Iterable[str]) -> set[str]:
        """The entries of site-packages that hold these files."""
        start = self.site_name
        return {name[len(start) :].partition("/")[0] for name in names if name.startswith(start)}

    def distributions(self) -> set[str]:
        """The names of the .dist-info folders."""
        return {entry for entry in os.listdir(self.site) if entry.endswith(".dist-info")}

    def recorded_files(self, dist_info: str) -> dict[str, str | None]:
        """An installed distribution's files, with their hashes."""
        return {
            os.path.normpath(self.site_name + str(file)): file.hash.value if file.hash else None
            for file in PathDistribution(self.site / dist_info).files or ()
        }


def distribution_name(dist_info: str) -> str:
    return canonicalize_name(dist_info.partition("-")[0])


def importable(entries: Iterable[str]) -> set[str]:
    """The module names among a folder's entries."""
    stems = (entry.partition(".")[0] if entry.endswith((".py", ".so")) else entry for entry in entries)
    return {
        stem for stem in stems if stem.isidentifier() and stem not in ("__pycache__", "__init__", "__main__")
    }


def fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def file_hash(path: Path) -> str:
    if path.is_symlink():
        return f"link to {path.readlink()}"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def affects_behaviour(name: str) -> bool:
    """False for bytecode and installers' records. A version still counts, through its folder's name."""
    if ".dist-info/" in name or ".egg-info/" in name:
        return name.endswith(("/entry_points.txt", "-info/"))
    return "/__pycache__/" not in name


def read_note(path: Path) -> dict[str, Any]:
    """Empty if absent, damaged or of another version: all that notes hold can be made again."""
    try:
        note: dict[str, Any] = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return note if note.pop("version", None) == NOTES_VERSION else {}


def write_note(path: Path, **fields: object) -> None:
    write_atomically({path: json.dumps({"version": NOTES_VERSION, **fields}).encode()})
