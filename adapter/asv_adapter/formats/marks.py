"""The extras that say what a BenchmarkEntry has no field for. Their prefix keeps users' keys free."""

import math
from collections.abc import Iterable, Mapping, Sequence

from asv_adapter.formats.document import by_name
from asv_adapter.records import Entry, Execution, Status

PREFIX = "asv."
STATUS = "asv.status"
REASON = "asv.reason"
UNIT = "asv.unit"
VERSION = "asv.version"
OUTDATED = "asv.outdated"
METHOD = "asv.method"
FAILED_SAMPLES = "asv.failed_samples"
SAME_BUILD_AS = "asv.same_build_as"
PARAM = "asv.param."

WITHOUT_VALUE = {status.value: status for status in Status if status != Status.OK}


def placeholder(name: str, status: Status, reason: str) -> Entry:
    """An entry for what gave no value. A wall_time that was left out would read as zero."""
    return Entry(
        name, wall_time=math.nan, extras={STATUS: status.value} | ({REASON: reason} if reason else {})
    )


def executions(entries: Iterable[Entry], started_at_ms: int = 0) -> dict[str, list[Execution]]:
    """One execution per entry. A placeholder becomes the failure or the skip that it stood for."""
    return by_name((entry.name, _execution(entry, started_at_ms)) for entry in entries)


def entries(by_entry_name: Mapping[str, Sequence[Execution]]) -> list[Entry]:
    """The reverse of `executions`."""
    return [
        entry
        for name, samples in by_entry_name.items()
        for sample in samples
        for entry in sample.entries or [placeholder(name, sample.status, sample.reason)]
    ]


def _execution(entry: Entry, started_at_ms: int) -> Execution:
    if status := WITHOUT_VALUE.get(str(entry.extras.get(STATUS))):
        return Execution(status, (), str(entry.extras.get(REASON, "")), started_at_ms)
    return Execution(Status.OK, (entry,), "", started_at_ms)
