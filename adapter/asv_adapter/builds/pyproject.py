"""What a folder's packaging metadata says."""

from pathlib import Path
from typing import Any

from asv_adapter.asv_compat.internals import read_pyproject
from asv_adapter.errors import BuildError


def read_table(folder: Path, *keys: str) -> dict[str, Any]:
    """One table of the folder's pyproject.toml, such as "tool", "uv". Empty if there is none."""
    try:
        table = read_pyproject(folder)
    except (ValueError, RecursionError) as error:
        problem = "pyproject.toml is not valid TOML"
        raise BuildError(f"{problem}.", f"{problem}: {error}", despite_submodules=True) from error
    for key in keys:
        table = table[key] if isinstance(table.get(key), dict) else {}
    return table


def strings(value: object) -> list[str]:
    """What is usable of a value that should be a list of strings."""
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def is_python_package(source: Path) -> bool:
    """A pyproject.toml or setup.cfg that only configures tools does not make one."""
    setup_cfg = source / "setup.cfg"
    return (
        bool(read_table(source).keys() & {"build-system", "project"})
        or (source / "setup.py").exists()
        or (setup_cfg.exists() and b"[metadata]" in setup_cfg.read_bytes())
    )
