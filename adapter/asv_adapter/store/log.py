"""A log: the runs that one command made at one commit. It is never changed once that command has left.

The file is lines of JSON. The first gives the origin and the visit, and each other one a run. Records
are arrays, with their fields in the order of records.py.
"""

import contextlib
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from asv_adapter import codec
from asv_adapter.errors import UserError
from asv_adapter.files import cannot_write, write_atomically
from asv_adapter.formats.document import read_limited
from asv_adapter.records import Execution, Method, MethodRun, Origin, Visit

VERSION = 2
MAX_FILE_BYTES = 1 << 30


class NewerFormat(UserError):
    """Unlike damage, this stops a writer, which would drop from the view what it cannot read."""


class Log(NamedTuple):
    origin: Origin | None
    """None where the first line is damaged."""
    visit: Visit | None
    """None for runs that were imported, or taken over from asv's files."""
    runs: Sequence[MethodRun]

    def encode(self) -> bytes:
        header = {"version": VERSION, "origin": self.origin, "visit": self.visit}
        return b"".join([codec.json_line(header), *map(_line, self.runs)])


def _line(run: MethodRun) -> bytes:
    # Leaving the messages out here keeps them from the results, whatever a caller forgets.
    executions = [execution[: Execution._fields.index("message")] for execution in run.executions]
    return codec.json_line([run.method[: Method._fields.index("source")], executions, *run[2:]])


def token_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def random_token() -> str:
    return os.urandom(8).hex()


def read(path: Path, damage: list[str]) -> Log:
    """A damaged line costs only itself, and is named in `damage`."""
    origin, visit, runs = None, None, []
    lines = read_limited(path, MAX_FILE_BYTES).split(b"\n")
    for number, line in enumerate(lines, 1):
        try:
            if line.startswith(b"{"):
                origin, visit = _header(codec.from_json(line, dict[str, Any]), path)
            elif line.strip():
                runs.append(codec.from_json(line, MethodRun))
        except codec.DAMAGE as error:
            if number < len(lines):  # A kill may cut the last line short, before it counted as stored.
                damage.append(damaged_line(path, number, error))
    return Log(origin, visit, runs)


def read_header(path: Path) -> Log:
    """With no runs."""
    with contextlib.suppress(*codec.DAMAGE), path.open("rb") as file:
        return Log(*_header(codec.from_json(file.readline(), dict[str, Any]), path), ())
    return Log(None, None, ())


def _header(fields: dict[str, Any], path: Path) -> tuple[Origin, Visit | None]:
    if fields["version"] != VERSION:
        raise NewerFormat(f"{path} has format version {fields['version']}. Upgrade asv-adapter to read it.")
    return Origin(*fields["origin"]), fields["visit"] and Visit(*fields["visit"])


def damaged_line(path: Path, number: int, error: Exception) -> str:
    return f"Line {number} of {path} is damaged ({str(error)[:200]}). Restore it, or delete that line."


class Appender:
    """Writes a new log, a run at a time."""

    def __init__(self, path: Path, origin: Origin, visit: Visit | None) -> None:
        self.path, self._size = path, 0
        self._header = Log(origin, visit, ()).encode()

    def append(self, runs: Sequence[MethodRun]) -> None:
        content = b"".join([b"" if self._size else self._header, *map(_line, runs)])
        if not self._size:
            write_atomically({self.path: content})  # A kill must not leave a log with no first line.
        else:
            try:
                with self.path.open("ab") as file:
                    file.write(content)
            except OSError as error:
                os.truncate(self.path, self._size)
                raise cannot_write(self.path, error) from error
        self._size += len(content)
