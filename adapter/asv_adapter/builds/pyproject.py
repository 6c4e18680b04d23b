"""A folder's packaging metadata."""

import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from asv_adapter.errors import BuildError

_DEFAULTS = {
    "requires": ["setuptools>=40.8.0"],
    "build-backend": "setuptools.build_meta:__legacy__",
    "backend-path": [],
}


class BuildSystem(NamedTuple):
    requires: list[str]
    backend: str
    path: list[str]


def is_python_package(source: Path) -> bool:
    """A pyproject.toml or setup.cfg that only configures tools does not make one."""
    setup_cfg = source / "setup.cfg"
    return (
        (source / "setup.py").exists()
        or (setup_cfg.exists() and b"[metadata]" in setup_cfg.read_bytes())
        or bool(_tables(source).keys() & {"build-system", "project"})
    )


def build_system(source: Path) -> BuildSystem:
    """What builds this folder, with PEP 517's defaults."""
    table = _tables(source).get("build-system", {})
    match {**_DEFAULTS, **table} if isinstance(table, dict) else None:
        case {"requires": list(requires), "build-backend": str(backend), "backend-path": list(path)}:
            return BuildSystem([str(item) for item in requires], backend, [str(item) for item in path])
    raise BuildError("pyproject.toml: [build-system] needs a list in requires and a string in build-backend")


def _tables(source: Path) -> dict[str, Any]:
    pyproject = source / "pyproject.toml"
    try:
        return tomllib.loads(pyproject.read_text(encoding="utf-8-sig")) if pyproject.exists() else {}
    except (ValueError, RecursionError) as error:
        raise BuildError(f"pyproject.toml is not valid TOML: {error}") from error
