"""A commit, installed and ready to measure."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Build:
    commit: str | None
    """None in an existing environment, where nothing is built."""
    python: str
    environ: Mapping[str, str] = field(repr=False)
    """The whole environment that asv would give a benchmark. Never stored."""
    env_dir: Path
    digest: str | None = None
    """Equal for commits whose installed files are equal. None where that is unknown."""
    packages: frozenset[str] = frozenset()
    """Top-level names that the project has installed here at any commit."""
    cpus: frozenset[int] | None = None
