"""What an install did, found by looking at the environment, where commands other than ours did it."""

import json
import os
import re
from collections.abc import Collection

from asv_adapter.builds.layout import (
    Layout,
    affects_behaviour,
    file_hash,
    fingerprint,
    importable,
    read_note,
    write_note,
)
from asv_adapter.builds.trees import walk

INSTALL_FOLDERS = ("bin", "etc", "include", "lib", "lib64", "libexec", "sbin", "share")

_COMPILED_IN_SOURCE_NAME = rb"[^\0\n]*\.(?:c|cc|cpp|cxx|h|hh|hpp|inc)\0"


def is_editable(layout: Layout) -> bool:
    """Whether some distribution's code lives outside the environment."""
    return any(layout.site.glob("*.egg-link")) or any(
        json.loads(path.read_bytes()).get("dir_info", {}).get("editable")
        for path in layout.site.glob("*.dist-info/direct_url.json")
    )


def _stamp(status: os.stat_result) -> list[int]:
    # An install can keep a file's mtime; but the ctime also moves whenever uv links to it elsewhere.
    return [status.st_size, status.st_ino, status.st_ctime_ns if status.st_nlink == 1 else status.st_mtime_ns]


class Inventory:
    """Made before an install, and asked after it."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._before = self._stamps()

    def finish(self) -> tuple[str | None, set[str], list[str]]:
        """The digest, the project's top-level names, and the project's files that are new."""
        layout, after = self._layout, self._stamps()
        written = {name for name, stamp in after.items() if self._before.get(name) != stamp}
        own = written - self._dependency_files(written)
        packages = importable(layout.top_level(own)) | self._editable_packages(own)
        sure = own and not is_editable(layout) and not any(map(self._points_at_the_build, own))
        return self._digest(after) if sure else None, packages, sorted(own - self._before.keys())

    def _stamps(self) -> dict[str, list[int]]:
        folders = (self._layout.prefix / name for name in INSTALL_FOLDERS)
        return {
            name: _stamp(entry.stat(follow_symlinks=False))
            for folder in folders
            if folder.is_dir() and not folder.is_symlink()
            for name, entry in walk(folder, "__pycache__", f"{folder.name}/")
        }

    def _dependency_files(self, written: Collection[str]) -> set[str]:
        """The files of distributions that came from an index, or from a path outside this environment."""
        layout, files = self._layout, set[str]()
        for entry in layout.top_level(written) & layout.distributions():
            origin = layout.site / entry / "direct_url.json"
            if not origin.exists() or layout.prefix.name not in origin.read_text(encoding="utf-8"):
                files.update(layout.recorded_files(entry))
        return files

    def _editable_packages(self, own: Collection[str]) -> set[str]:
        packages: set[str] = set()
        for path in (self._layout.prefix / name for name in own):
            if path.name == "top_level.txt":
                packages.update(path.read_text(encoding="utf-8").split())
            elif path.suffix == ".pth":
                for line in path.read_text(encoding="utf-8").splitlines():
                    if line.startswith(str(self._layout.checkout)) and os.path.isdir(line):
                        packages |= importable(os.listdir(line))
        return packages

    def _points_at_the_build(self, name: str) -> bool:
        """Whether a file may load something that the digest leaves out: by a link, a path or an RPATH."""
        prefix, path = self._layout.prefix, self._layout.prefix / name
        installed = tuple(f"{prefix.resolve()}/{folder}/" for folder in INSTALL_FOLDERS)
        if path.is_symlink():
            return not str(path.resolve()).startswith(installed)
        # Extension modules name their build folder in their debug information.
        if name.startswith(self._layout.site_name) and not name.endswith((".pth", ".py")):
            return False
        folders = "|".join(INSTALL_FOLDERS).encode()
        mention = rb"%s/(?!(?:%s)\b|%s)" % (
            re.escape(prefix.name.encode()),
            folders,
            _COMPILED_IN_SOURCE_NAME,
        )
        return re.search(mention, path.read_bytes()) is not None

    def _digest(self, stamps: dict[str, list[int]]) -> str:
        note = self._layout.work / "hashes.json"
        known = read_note(note).get("files", {})
        files = {
            name: known[name]
            if name in known and known[name][0] == stamp
            else [stamp, file_hash(self._layout.prefix / name)]
            for name, stamp in stamps.items()
            if affects_behaviour(name)
        }
        if files != known:
            write_note(note, files=files)
        contents = {name: content for name, (_, content) in files.items()}
        return fingerprint([contents, sorted(self._layout.top_level(stamps))])


def note_install(
    layout: Layout, commit: str, digest: str | None, packages: Collection[str], benchmark_dir: str
) -> None:
    path = layout.work / "installed.json"
    # asv imports the benchmarks from the working tree on purpose, even if the commit has a copy.
    suite = os.path.basename(os.path.abspath(benchmark_dir))
    every = sorted({*packages, *read_note(path).get("packages", ())} - {suite})
    write_note(path, commit=commit, digest=digest, packages=every)


def noted_install(layout: Layout) -> tuple[str | None, str | None, frozenset[str]]:
    """The last commit that we saw installed, its digest, and the top-level names of all so far."""
    note = read_note(layout.work / "installed.json")
    return note.get("commit"), note.get("digest"), frozenset(note.get("packages", ()))
