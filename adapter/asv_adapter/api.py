"""The Python API: stored results as records, numpy arrays or protos. docs/formats.md has examples."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from asv_adapter.errors import UserError
from asv_adapter.exchange import result_entries
from asv_adapter.formats import entries as entries_format
from asv_adapter.formats import marks, recognition, test_results
from asv_adapter.project.project import Project
from asv_adapter.records import (
    Direction,
    Entry,
    Measurement,
    MethodRun,
    Metric,
    Origin,
    Result,
    Series,
    Status,
    Visit,
)
from asv_adapter.store import reading

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

__all__ = [
    "Arrays",
    "Direction",
    "Entry",
    "Measurement",
    "MethodRun",
    "Metric",
    "Origin",
    "Result",
    "Series",
    "Status",
    "UserError",
    "Visit",
    "entries_of",
    "from_proto",
    "read_entries",
    "read_results",
    "read_runs",
    "to_arrays",
    "to_proto",
    "to_test_results",
]


class Arrays(NamedTuple):
    """Each array has a row per origin and a column per series."""

    origins: list[Origin]
    """In order of the commit's date."""
    series: list[Series]
    values: "NDArray[np.float64]"
    """NaN wherever the status is not `ok`."""
    statuses: "NDArray[np.str_]"
    """A Status, `outdated`, or `absent` where the series was not measured."""


def read_results(
    results_dir: str | os.PathLike[str],
    *,
    commits: Collection[str] | None = None,
    on_damage: Callable[[str], None] | None = None,
) -> Iterator[Result]:
    """The results of any asv results folder, one at a time. `commits` are whole hashes.

    A damaged file raises UserError, or is passed over with a message to `on_damage`.
    """
    return _reader(results_dir, on_damage).records([commits] if isinstance(commits, str) else commits)


def read_runs(
    results_dir: str | os.PathLike[str],
    *,
    evidence: bool = False,
    on_damage: Callable[[str], None] | None = None,
) -> Iterator[tuple[Origin, Visit | None, MethodRun]]:
    """Every stored run as it was stored, superseded or of whatever version, with what it ran on.

    With `evidence`, those of `compare` and `bisect` instead of the history's.
    """
    return _reader(results_dir, on_damage).runs(evidence)


def _reader(results_dir: str | os.PathLike[str], on_damage: Callable[[str], None] | None) -> reading.Reader:
    folder = Path(results_dir)
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}. Give the one that holds benchmarks.json.")
    return reading.Reader(folder, Project.that_owns(folder), on_damage or reading.refuse)


def to_arrays(results: Iterable[Result], *, outdated: bool = False) -> Arrays:
    """Values of another version of their benchmark are NaN, unless `outdated` lets them in."""
    import numpy as np

    labels = ["absent", "outdated", *(status.value for status in Status)]
    columns: dict[Series, int] = {}
    rows = []
    for result in results:
        found = list(result.measurements)
        shown = ["outdated" if m.outdated and not outdated else m.status.value for m in found]
        indexes = np.array([columns.setdefault(m.series, len(columns)) for m in found], dtype=np.intp)
        numbers = [m.value if label == Status.OK else None for m, label in zip(found, shown, strict=True)]
        codes = np.array([labels.index(label) for label in shown], dtype=np.uint8)
        rows.append((result.origin, indexes, np.array(numbers, dtype=np.float64), codes))
    rows.sort(key=lambda row: (row[0].date_ms, row[0].commit, row[0].machine, row[0].environment))
    values = np.full((len(rows), len(columns)), np.nan)
    statuses = np.zeros(values.shape, dtype=np.uint8)
    for position, (_, indexes, row_values, codes) in enumerate(rows):
        values[position, indexes], statuses[position, indexes] = row_values, codes
    return Arrays([row[0] for row in rows], list(columns), values, np.array(labels)[statuses])


def entries_of(result: Result, *, samples: bool = False) -> list[Entry]:
    """What `asv-adapter export` writes: an entry per name, or with `samples` one per sample."""
    return result_entries.entries_of(result, samples=samples)


def read_entries(path: str | os.PathLike[str]) -> list[Entry]:
    """The entries of any file that `asv-adapter import` reads, with placeholders for failures and skips."""
    return marks.entries(recognition.read(Path(path)).executions)


def to_proto(entries: Iterable[Entry], message_class: Any = None) -> Any:
    """A BenchmarkEntries message. For TensorFlow's own class, pass `test_log_pb2.BenchmarkEntries`."""
    return _as(message_class, entries_format.to_message(entries))


def to_test_results(result: Result, message_class: Any = None, *, samples: bool = False) -> Any:
    """A TestResults message. For TensorFlow's own class, pass `test_log_pb2.TestResults`."""
    return _as(message_class, test_results.to_message(result, entries_of(result, samples=samples)))


def from_proto(message: Any) -> list[Entry]:
    """The entries of a BenchmarkEntries or TestResults message, of our class or TensorFlow's."""
    name = getattr(getattr(message, "DESCRIPTOR", None), "full_name", type(message).__name__)
    if name not in (entries_format.BENCHMARK_ENTRIES, test_results.TEST_RESULTS):
        raise TypeError(f"Expected BenchmarkEntries or TestResults, not {name}.")
    return entries_format.from_message(message.entries if name == test_results.TEST_RESULTS else message)


def _as(message_class: Any, message: Any) -> Any:
    if message_class is None:
        return message
    if message_class.DESCRIPTOR.full_name != message.DESCRIPTOR.full_name:
        raise TypeError(
            f"Expected the class of {message.DESCRIPTOR.full_name}, not {message_class.__name__}."
        )
    return message_class.FromString(message.SerializeToString())
