"""What every importable file comes down to, and the limits on reading one."""

import stat
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from asv_adapter.errors import UserError
from asv_adapter.records import EMPTY, Execution

MAX_BYTES = 64 << 20


class FormatError(UserError):
    """The cause and the remedy. Whoever knows the file's name adds it."""


class Document(NamedTuple):
    executions: Mapping[str, Sequence[Execution]]
    """By entry name: one execution per sample, each with at most one entry."""
    native: bool = False
    commit: str = ""
    machine: str = ""
    environment: str = ""
    machine_params: Mapping[str, str] = EMPTY
    """In asv's terms: `arch`, `cpu`, `num_cpu`, `os`, `ram`."""
    started_at_ms: int = 0
    notes: Sequence[str] = ()
    """What was left out, and why."""


def read_limited(path: Path, limit: int = MAX_BYTES) -> bytes:
    status = path.stat()
    if status.st_size <= limit:
        with path.open("rb") as file:
            # A pipe has no size, so it is refused only once it has given too much.
            data = file.read(-1 if stat.S_ISREG(status.st_mode) else limit + 1)
        if len(data) <= limit:
            return data
    raise FormatError(f"it is larger than the limit of {limit >> 20} MiB. Split it into smaller files.")


def by_name(named: Iterable[tuple[str, Execution]]) -> dict[str, list[Execution]]:
    groups: dict[str, list[Execution]] = {}
    for name, execution in named:
        groups.setdefault(name, []).append(execution)
    return groups
