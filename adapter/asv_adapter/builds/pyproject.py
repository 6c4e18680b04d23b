"""Whether a folder has packaging metadata."""

import tomllib
from pathlib import Path

from asv_adapter.errors import BuildError


def is_python_package(source: Path) -> bool:
    """A pyproject.toml or setup.cfg that only configures tools does not make one."""
    pyproject, setup_cfg = source / "pyproject.toml", source / "setup.cfg"
    try:
        tables = tomllib.loads(pyproject.read_text(encoding="utf-8-sig")) if pyproject.exists() else {}
    except (ValueError, RecursionError) as error:
        problem = "pyproject.toml is not valid TOML"
        raise BuildError(f"{problem}.", f"{problem}: {error}") from error
    return (
        (source / "setup.py").exists()
        or (setup_cfg.exists() and b"[metadata]" in setup_cfg.read_bytes())
        or bool(tables.keys() & {"build-system", "project"})
    )
