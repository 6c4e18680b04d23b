"""Turning a commit's wheels, or its plain files, into a tree."""

import os
from collections.abc import Sequence
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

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
from asv_adapter.builds.wheel_files import Requirements, extract, read_metadata
from asv_adapter.errors import BuildError

# Where a project without packaging metadata may keep its packages, besides its root.
SOURCE_ROOTS = ("src", "lib", "python")


class Unpacker:
    def __init__(self, layout: Layout, programs: Programs, folder: Path, previous: Tree | None) -> None:
        self._layout = layout
        self._programs = programs
        self._folder = folder
        self._files = folder / "files"
        self._previous = previous

    def unpack(self, requirements: Requirements, plain_source: Path | None, any_python: bool) -> Tree:
        """One tree holds them all, so that all count in its digest and leave together."""
        site = self._files / self._layout.site_name
        site.mkdir(parents=True)
        for wheel in [] if any_python else requirements.local:
            self._check_python(read_metadata(wheel).get("Requires-Python", ""))
        dist_infos = [extract(wheel, self._files, site, self._layout.python) for wheel in requirements.local]
        packages = importable(os.listdir(site))
        if plain_source:
            packages |= self._add_plain_files(plain_source, site)
        return self._finish(dist_infos, requirements.external, packages)

    def _add_plain_files(self, source: Path, site: Path) -> set[str]:
        """Make the files importable from a folder of their own, where they can overwrite nothing."""
        link([name for name, _ in walk(source, skip=".git")], source, self._files / SOURCE_FOLDER)
        roots = [*(name for name in SOURCE_ROOTS if _holds_packages(source / name)), ""]
        installed = self._layout.prefix / SOURCE_FOLDER
        lines = [f"{os.path.relpath(installed / root, self._layout.site)}\n" for root in roots]
        (site / "project-source.pth").write_text("".join(lines))
        entries = [path for root in roots for path in (source / root).iterdir()]
        return importable(path.name for path in entries if path.suffix or any(path.rglob("*.py")))

    def _check_python(self, required: str) -> None:
        version = self._layout.python_version
        try:
            supported = SpecifierSet(required)
        except InvalidSpecifier:
            return  # As pip does.
        if version not in supported:
            raise BuildError(
                f"This commit does not support Python {version}.",
                f"This commit requires Python {required}, and the environment has {version}. "
                'Choose another with --python, or with "pythons" in asv.conf.json.',
                despite_submodules=True,
            )

    def _finish(self, dist_infos: Sequence[str], requires: list[str], packages: set[str]) -> Tree:
        hashes = {
            name: file_hash(Path(entry)) for name, entry in walk(self._files) if affects_behaviour(name)
        }
        if any(name.endswith(".py") for name in hashes.keys() - self._reuse_bytecode(hashes)):
            compile_bytecode(self._layout, self._programs, self._files, "-d", str(self._layout.prefix))
        executables = sorted(name for name in hashes if os.access(self._files / name, os.X_OK))
        return Tree.seal(
            self._folder,
            names=[distribution_name(dist_info) for dist_info in dist_infos],
            requires=requires,
            packages=sorted(packages),
            hashes=hashes,
            digest=fingerprint([" ".join(dist_infos), hashes, executables]),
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


def _holds_packages(folder: Path) -> bool:
    """A `lib` with an __init__.py is itself a package. In `src` that file is often a stray."""
    return any(folder.rglob("*.py")) and (folder.name == "src" or not (folder / "__init__.py").exists())
