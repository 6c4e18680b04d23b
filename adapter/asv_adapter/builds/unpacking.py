"""Turning a wheel, or a commit's plain files, into a tree."""

import os
import re
import zipfile
from email.parser import HeaderParser
from pathlib import Path

import installer
from installer.destinations import SchemeDictionaryDestination
from installer.exceptions import InstallerError
from installer.sources import WheelFile
from packaging.specifiers import SpecifierSet

from asv_adapter.builds.dependencies import compile_bytecode
from asv_adapter.builds.layout import (
    SOURCE_FOLDER,
    Layout,
    affects_behaviour,
    distribution_name,
    file_hash,
    fingerprint,
    importable,
)
from asv_adapter.builds.programs import Programs
from asv_adapter.builds.trees import Tree, link, walk
from asv_adapter.errors import BuildError

_ONLY_FOR_AN_EXTRA = re.compile(r";(.* and)?\s*extra\s*==\s*['\"][^'\"]*['\"]\s*$")


class Unpacker:
    def __init__(self, layout: Layout, programs: Programs, folder: Path, previous: Tree | None) -> None:
        self._layout = layout
        self._programs = programs
        self._folder = folder
        self._files = folder / "files"
        self._previous = previous

    def wheel(self, output: Path) -> Tree:
        wheels = list(output.glob("*.whl"))
        if len(wheels) != 1:
            raise BuildError(
                f"The build left {len(wheels)} wheels in {{build_cache_dir}}. "
                "Have build_command leave one, or set install_command."
            )
        site = str(self._files / self._layout.site_name)
        folders = {"scripts": "bin", "headers": "include", "data": ""}
        scheme = {"purelib": site, "platlib": site} | {k: str(self._files / v) for k, v in folders.items()}
        destination = SchemeDictionaryDestination(
            scheme, str(self._layout.python), "posix", overwrite_existing=True
        )
        try:
            with WheelFile.open(wheels[0]) as source:
                dist_info = source.dist_info_dir
                metadata = HeaderParser().parsestr(source.read_dist_info("METADATA"))
                self._check_python(metadata.get("Requires-Python", ""))
                installer.install(source, destination, {"INSTALLER": b"asv-adapter\n"})
        except (InstallerError, zipfile.BadZipFile, KeyError, ValueError) as error:
            raise BuildError(
                "The wheel is not valid.", f"{wheels[0].name} is not a valid wheel: {error}"
            ) from error
        requires = [r for r in metadata.get_all("Requires-Dist", []) if not _ONLY_FOR_AN_EXTRA.search(r)]
        return self._finish(dist_info, sorted(requires), importable(os.listdir(site)))

    def plain(self, source: Path) -> Tree:
        """Make the files importable from a folder of their own, where they can overwrite nothing."""
        link([name for name, _ in walk(source, skip=".git")], source, self._files / SOURCE_FOLDER)
        site = self._files / self._layout.site_name
        site.mkdir(parents=True)
        relative = os.path.relpath(self._layout.prefix / SOURCE_FOLDER, self._layout.site)
        (site / "project-source.pth").write_text(f"{relative}\n")
        entries = [path.name for path in source.iterdir() if path.suffix or any(path.rglob("*.py"))]
        return self._finish("", [], importable(entries))

    def _check_python(self, required: str) -> None:
        settings = (self._layout.prefix / "pyvenv.cfg").read_text(encoding="utf-8")
        version = re.findall(r"^version = (\d+\.\d+\.\d+)", settings, re.MULTILINE)[0]
        if version not in SpecifierSet(required):
            raise BuildError(
                f"This commit does not support Python {version}.",
                f"This commit requires Python {required}, and the environment has {version}",
            )

    def _finish(self, dist_info: str, requires: list[str], packages: set[str]) -> Tree:
        hashes = {
            name: file_hash(Path(entry)) for name, entry in walk(self._files) if affects_behaviour(name)
        }
        if any(name.endswith(".py") for name in hashes.keys() - self._reuse_bytecode(hashes)):
            compile_bytecode(self._layout, self._programs, self._files, "-d", str(self._layout.prefix))
        executables = sorted(name for name in hashes if os.access(self._files / name, os.X_OK))
        return Tree.seal(
            self._folder,
            name=distribution_name(dist_info),
            requires=requires,
            packages=sorted(packages),
            hashes=hashes,
            digest=fingerprint([dist_info, hashes, executables]),
        )

    def _reuse_bytecode(self, hashes: dict[str, str]) -> set[str]:
        """Take unchanged modules from the previous tree: bytecode is tied to its source's time."""
        reused = set()
        if previous := self._previous:
            for name, content in hashes.items():
                pair = [name, self._layout.bytecode(name)]
                unchanged = name.endswith(".py") and previous.facts["hashes"].get(name) == content
                if unchanged and pair[1] in previous.stamps and previous.is_intact(pair):
                    (self._files / name).unlink()
                    link(pair, previous.folder / "files", self._files)
                    reused.add(name)
        return reused
