"""The distributions around the project: the matrix's, and those that each commit asks for.

Every set of requirements is resolved once, starting from the fresh environment. So what a commit
gets does not depend on the commits before it, and going back to it needs no installer.
"""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from asv import util
from packaging.requirements import InvalidRequirement, Requirement

from asv_adapter.builds.failures import summary
from asv_adapter.builds.index import install_packages
from asv_adapter.builds.layout import (
    Layout,
    affects_behaviour,
    distribution_name,
    fingerprint,
    read_note,
    write_note,
)
from asv_adapter.builds.pip_settings import install_constraints
from asv_adapter.builds.placement import Placement
from asv_adapter.builds.programs import Programs
from asv_adapter.builds.trees import Tree, link, remove
from asv_adapter.errors import UserError

# Benchmarks seldom import these, and compiling them would take longer than all the rest.
_PACKAGING_TOOLS = r"site-packages/(pip|setuptools|wheel|pkg_resources|build)/"


def pip_arguments(key: str, version: str) -> list[str]:
    """One entry of asv's matrix, as an installer takes it."""
    name, version = key.removeprefix("pip+"), version.strip()
    if os.path.isabs(version) or version.startswith(("./", "../")):
        return [version]
    joined = f"{name}=={version}" if version[:1].isdigit() else name + version
    if (not version or version[0] in "0123456789<>=!~@") and (_is_named(joined) or os.path.exists(joined)):
        return [joined]
    parsed = util.ParsedPipDeclaration(f"{name} {version}")
    return [*parsed.flags, parsed.path or parsed.pkgname + (parsed.specification or "")]


def _is_named(requirement: str) -> bool:
    try:
        Requirement(requirement)
    except InvalidRequirement:
        return False
    return not requirement.endswith((".whl", ".tar.gz"))


class Dependencies:
    def __init__(self, layout: Layout, programs: Programs) -> None:
        self._layout = layout
        self._programs = programs
        self._placement = Placement(layout)
        self._store = layout.work / "distributions"
        self._note = layout.work / "resolved.json"
        self._latest = layout.work / "latest-dependencies.json"

    def create(self, requirements: Mapping[str, str]) -> None:
        """Fill a fresh environment."""
        entries = [pip_arguments(key, version) for key, version in requirements.items()]
        # An entry's own options, such as --no-deps or --pre, must not spread to the others.
        plain = [entry[0] for entry in entries if len(entry) == 1]
        constraints = install_constraints(self._programs.environ)
        added = self._install([plain, *(entry for entry in entries if len(entry) > 1)], known={})
        named = [requirement for requirement in plain if _is_named(requirement)]
        write_note(self._note, named=named, constraints=constraints, sets={fingerprint([]): added})

    def place(self, project: Tree, tools: Sequence[str]) -> list[str]:
        """Install the project with what it requires. Returns an identity for each of the latter."""
        chosen = self._resolve(project.facts["requires"], tools)
        # The project takes the place of its own release, which something else may have pulled in.
        folders = [
            folder for info, folder in chosen.items() if distribution_name(info) not in project.facts["names"]
        ]
        self._arrange(folders, project)
        if read_note(self._latest) != (latest := {"tools": list(tools), "folders": folders}):
            write_note(self._latest, **latest)
        return sorted(folders)

    def place_without_project(self, tools: Sequence[str]) -> None:
        """For a build. The latest commit's dependencies stay if they can: the next one's are often equal."""
        latest = read_note(self._latest)
        if latest.get("tools") == list(tools):
            self._arrange(latest["folders"], None)
        else:
            with _installing_tools():
                self._arrange(list(self._resolve([], tools).values()), None)

    def hand_over(self, tools: Sequence[str]) -> None:
        """Leave the environment to the user's install commands, with the tools that they count on."""
        self._placement.remove_project()
        if tools:
            with _installing_tools():
                arguments = [*read_note(self._note)["named"], *tools]
                install_packages(self._programs, self._layout.prefix, arguments, self._layout.prefix)

    def take_back(self) -> None:
        """Remove whatever the user's install commands added or changed."""
        layout = self._layout
        self._placement.forget()
        files = [name for dist_info in layout.distributions() for name in layout.recorded_files(dist_info)]
        remove([name for name in files if not name.startswith(layout.site_name)], layout.prefix)
        self._arrange(list(self._resolve([], []).values()), None)

    def _resolve(self, requires: Sequence[str], tools: Sequence[str]) -> dict[str, str]:
        key = fingerprint([requires, tools] if tools else requires)
        note = read_note(self._note)
        if key not in note["sets"]:
            # The tools go on top of the rest, so that a change of tools installs nothing else again.
            start = self._resolve(requires if tools else [], [])
            self._arrange(list(start.values()), None)
            note = read_note(self._note)
            note["sets"][key] = self._install([[*note["named"], *requires, *tools]], known=start)
            write_note(self._note, **note)
        chosen: dict[str, str] = note["sets"][key]
        return chosen

    def _arrange(self, folders: Sequence[str], project: Tree | None) -> None:
        if not self._placement.arrange([self._store / folder for folder in folders], project):
            self._note.unlink()
            raise UserError(
                f"A dependency's files in {self._layout.prefix} were changed after it was installed. "
                "Run again, which makes that environment anew."
            )

    def first_version(self, name: str) -> tuple[int, ...]:
        """The version of a distribution in the fresh environment, or () if that lacks it."""
        fresh = (info for info in self._resolve([], []) if distribution_name(info) == name)
        return tuple(int(number) for number in re.findall(r"\d+", next(fresh, "").partition("-")[2]))

    def are_current(self) -> bool:
        """Every set starts from the matrix's, so other constraints call for a fresh environment."""
        note = read_note(self._note)
        return bool(note) and note.get("constraints", []) == install_constraints(self._programs.environ)

    def _install(self, batches: Sequence[Sequence[str]], known: Mapping[str, str]) -> dict[str, str]:
        """Returns the stored folder of each distribution that is ours to place afterwards."""
        prefix, site = self._layout.prefix, self._layout.site
        before = self._layout.distributions() if known else set()
        with self._placement.installer_at_work() as added:
            for batch in batches:
                install_packages(self._programs, prefix, batch, prefix)
            after = self._layout.distributions()
            if after - before:
                compile_bytecode(self._layout, self._programs, site, "-j0", "-x", _PACKAGING_TOOLS)
            captured = {info: self._capture(info) for info in after - before}
            added += captured.values()
        staying = {info: folder for info, folder in known.items() if info in after}
        return staying | {info: tree.folder.name for info, tree in captured.items()}

    def _capture(self, dist_info: str) -> Tree:
        prefix = self._layout.prefix
        hashes = self._layout.recorded_files(dist_info)
        # Scripts hold the environment's path, and follow from entry_points.txt anyway.
        identity = {n: h for n, h in hashes.items() if affects_behaviour(n) and not n.startswith("bin/")}
        folder = self._store / f"{Path(dist_info).stem}-{fingerprint(identity)}"
        shutil.rmtree(folder, ignore_errors=True)
        names = {*hashes, *(self._layout.bytecode(name) for name in hashes if name.endswith(".py"))}
        link([name for name in names if os.path.isfile(prefix / name)], prefix, folder / "files")
        return Tree.seal(folder)


@contextlib.contextmanager
def _installing_tools() -> Iterator[None]:
    try:
        yield
    except util.ProcessError as error:
        raise UserError(
            f"The tools for the commands in asv.conf.json cannot be installed: {summary(error)}\n"
            "Check [build-system] in the working tree's pyproject.toml, and pip's index settings."
        ) from error


def compile_bytecode(layout: Layout, programs: Programs, folder: Path, *options: str) -> None:
    try:
        programs.run([layout.python, "-I", "-S", "-m", "compileall", "-qq", *options, folder], layout.prefix)
    except util.ProcessError as error:
        # As for pip, a file that does not compile is an error only once it is imported.
        if error.retcode != 1:
            raise
