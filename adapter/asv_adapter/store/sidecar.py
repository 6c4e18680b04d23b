"""What asv's result file cannot hold, kept beside it.

The file is lines of JSON: a header, then a record per method. Its name does not end in `.json`,
because asv reads every such file as a result. asv's file decides what counts: a record whose
values are no longer there, after `asv rm` for one, is ignored.
"""

import json
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from asv_adapter.errors import UserError
from asv_adapter.records import Entry, Execution, Kind, Method, MethodRun, Metric, Status
from asv_adapter.store.rows import Row

VERSION = 1
SUFFIX = ".adapter"


class Header(NamedTuple):
    build: str | None = None
    """The digest of the installed files."""
    same_build_as: str | None = None
    build_failure: str | None = None


class Note(NamedTuple):
    """One cell of asv's file, as it was written."""

    benchmark: str
    params: Sequence[str]
    value: float | None
    """None where asv was given no number."""
    status: str
    reason: str
    samples: Sequence[float]
    """As reported, where asv was given reciprocals or nothing."""


class Record(NamedTuple):
    run: MethodRun
    version: str
    """The version of its rows. An imported run takes that of the method that it joins."""
    notes: Sequence[Note] = ()
    setup: str = ""
    """A digest of the config and the suite at the time. A failure is tried again once that changes."""

    def stands(self, row_of: Callable[[str], Row | None], rewritten: Collection[str] = ()) -> bool:
        """Whether asv's file still holds it. The values of `rewritten` benchmarks are expected to differ."""
        for note in self.notes:
            row = row_of(note.benchmark)
            if row is None or row.version != self.version:
                return False
            cell = row.cells.get(tuple(note.params))
            if (
                cell is not None
                and cell.is_number
                and cell.value != note.value
                and note.benchmark not in rewritten
            ):
                return False
        return True


def path_for(result_path: Path) -> Path:
    return result_path.with_suffix(SUFFIX)


def _decode_header(line: bytes, path: Path) -> Header:
    fields = json.loads(line)
    if (version := fields.pop("version")) != VERSION:
        raise UserError(f"{path} has format version {version}. Upgrade asv-adapter to read it.")
    return Header(**fields)


def read_header(path: Path) -> Header:
    with path.open("rb") as file:
        return _decode_header(file.readline(), path)


def read(path: Path) -> tuple[Header, list[Record]]:
    """Raises one of DAMAGE for a damaged file."""
    if not path.exists():
        return Header(), []
    first, *lines = path.read_bytes().splitlines()
    return _decode_header(first, path), [_decode_record(json.loads(line)) for line in lines if line]


DAMAGE = (ValueError, KeyError, TypeError, IndexError, AttributeError, RecursionError)


def _decode_entry(fields: list[Any]) -> Entry:
    fields[-1] = tuple(map(Metric._make, fields[-1])) if fields[-1] else ()
    return Entry._make(fields)


def _decode_record(fields: dict[str, Any]) -> Record:
    method_id, kind, *rest = fields["method"]
    executions = tuple(
        Execution(Status(status), tuple(map(_decode_entry, entries)), *others)
        for status, entries, *others in fields["executions"]
    )
    run = MethodRun(Method(method_id, Kind(kind), *rest), executions)
    return Record(run, fields["version"], list(map(Note._make, fields["notes"])), fields["setup"])


def encode_header(header: Header) -> bytes:
    return json.dumps({"version": VERSION, **header._asdict()}).encode() + b"\n"


def encode_record(record: Record) -> bytes:
    fields = {"method": record.run.method[:-1], "executions": record.run.executions}
    fields |= {"version": record.version, "notes": record.notes, "setup": record.setup}  # type: ignore[dict-item]
    return json.dumps(fields, separators=(",", ":"), default=dict).encode() + b"\n"
