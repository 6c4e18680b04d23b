"""Building a wheel, in a build environment that is kept for each set of build requirements."""

import json
import os
import shutil
import tempfile
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from asv_adapter.errors import BuildError
from asv_adapter.host.builds.index import install_packages
from asv_adapter.host.builds.layout import Layout, fingerprint, read_note, write_note
from asv_adapter.host.builds.programs import Runner

_DRIVER = Path(__file__).with_name("backend_driver.py")


class BuildSystem(NamedTuple):
    requires: list[str]
    backend: str
    path: list[str]


def build_system(source: Path) -> BuildSystem | None:
    """What builds this folder, with PEP 517's defaults. None if it has no packaging metadata."""
    pyproject, setup_cfg = source / "pyproject.toml", source / "setup.cfg"
    try:
        tables = tomllib.loads(pyproject.read_text(encoding="utf-8-sig")) if pyproject.exists() else {}
    except ValueError as error:
        raise BuildError(f"pyproject.toml is not valid TOML: {error}") from error
    if not (
        tables.keys() & {"build-system", "project"}
        or (source / "setup.py").exists()
        or (setup_cfg.exists() and b"[metadata]" in setup_cfg.read_bytes())
    ):
        return None
    match {
        "requires": ["setuptools>=40.8.0"],
        "build-backend": "setuptools.build_meta:__legacy__",
        "backend-path": [],
        **(table if isinstance(table := tables.get("build-system", {}), dict) else {"requires": None}),
    }:
        case {"requires": list(requires), "build-backend": str(backend), "backend-path": list(path)}:
            return BuildSystem([str(item) for item in requires], backend, [str(item) for item in path])
    raise BuildError("pyproject.toml: [build-system] needs a list in requires and a string in build-backend")


def build_wheel(layout: Layout, runner: Runner, system: BuildSystem, source: Path, output: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        answer = Path(scratch, "requires.json")

        def call(requires: Sequence[str], ask: bool) -> None:
            programs = _build_environment(layout, runner, requires) / "bin"
            request = {**system._asdict(), "ask": ask, "answer": str(answer), "output": str(output)}
            path = f"{programs}{os.pathsep}{runner.environ['PATH']}"
            runner.run([programs / "python", "-I", _DRIVER, json.dumps(request)], source, PATH=path)

        call(system.requires, ask=True)
        if answer.exists() and (further := json.loads(answer.read_bytes())):
            call([*system.requires, *further], ask=False)


def _build_environment(layout: Layout, runner: Runner, requires: Sequence[str]) -> Path:
    requires = sorted(set(requires))
    prefix = layout.work / "builders" / fingerprint(requires)
    if not read_note(prefix / "ready.json"):
        shutil.rmtree(prefix, ignore_errors=True)
        runner.run([layout.python, "-I", "-m", "venv", "--without-pip", prefix], layout.prefix)
        if requires:
            install_packages(runner, prefix, ["--", *requires], layout.prefix)
        write_note(prefix / "ready.json", requires=requires)
    return prefix
