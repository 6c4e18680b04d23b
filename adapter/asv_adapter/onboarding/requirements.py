"""What `init` can tell of a project's name, and of the packages that its suites need."""

import importlib.metadata
import re
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from asv_adapter.project.scanning import scan

# Any other name that is not installed here is only mentioned: a guess could install a stranger's package.
WELL_KNOWN = {"tensorflow": "tensorflow", "numpy": "numpy", "absl": "absl-py", "protobuf": "protobuf"}


def _metadata(root: Path) -> dict[str, Any]:
    try:
        return dict(
            tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8-sig")).get("project", {})
        )
    except (OSError, ValueError):
        return {}  # The build reports it, for each commit that it affects.


def project_name(root: Path) -> str:
    return str(_metadata(root).get("name", root.name))


def _normal(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement.strip())[0]).lower()


def suite_requirements(root: Path, files: Sequence[Path]) -> tuple[list[str], list[str]]:
    """The distributions that the files import beyond the project's own dependencies, and unknown imports."""
    imports: set[str] = set()
    pending, seen = list(files), set(files)
    while pending:
        file = pending.pop()
        for name in scan(file).imports - sys.stdlib_module_names - {"asv_adapter"}:
            sibling = file.with_name(f"{name}.py")
            if sibling.is_file() and sibling not in seen:
                seen.add(sibling)
                pending.append(sibling)
            local = (
                folder / part for folder in (file.parent, root, root / "src") for part in (name, f"{name}.py")
            )
            if not any(path.exists() for path in local):
                imports.add(name)
    installed = importlib.metadata.packages_distributions() if imports else {}
    found = {name: installed.get(name, [WELL_KNOWN.get(name)])[0] for name in imports}
    declared = {_normal(line) for line in (*_metadata(root).get("dependencies", ()), project_name(root))}
    needed = {
        name: dist for name, dist in found.items() if not {_normal(name), _normal(dist or name)} & declared
    }
    return sorted({_normal(dist) for dist in needed.values() if dist}), sorted(
        n for n, d in needed.items() if not d
    )
