"""Chooses stored results, and writes them to a stream, a file or a folder."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeVar

from asv_adapter.errors import UserError
from asv_adapter.exchange.result_entries import ResultEntries
from asv_adapter.files import write_atomically
from asv_adapter.formats import entries as entries_format
from asv_adapter.formats import test_results, tidy_csv, wire
from asv_adapter.project.git import Git
from asv_adapter.records import Entry, Result, digest
from asv_adapter.series.selection import Selection
from asv_adapter.store.reading import Reader

Chosen = tuple[Result, ResultEntries]
T = TypeVar("T")

PER_ENTRY = "per-entry"
MAX_NAME_BYTES = 230  # Leaves room, within 255, for a suffix and for the name of the draft.
STORED_RANGE = re.compile(r"(?:([0-9a-f]{4,64})\.\.)?([0-9a-f]{4,64})(?:\^!)?")


class Format(NamedTuple):
    suffix: str
    encode: Callable[[Result, ResultEntries], bytes]


FORMATS = {
    "pb": Format(".pb", lambda _, entries: entries.to_binary()),
    "pbtxt": Format(".pbtxt", lambda _, entries: entries_format.to_text(entries)),
    "json": Format(".json", lambda _, entries: entries_format.to_json(entries)),
    "test-results": Format(".json", test_results.to_json),
    "test-results-pb": Format(".pb", test_results.to_binary),
    "csv": Format(".csv", lambda result, entries: tidy_csv.header() + tidy_csv.rows(result, entries)),
}


@dataclass
class Export:
    """What to export, and afterwards how much that was."""

    reader: Reader
    commits: Sequence[str] | None = None
    patterns: Sequence[re.Pattern[str]] = ()
    machine: str | None = None
    environment: str | None = None
    samples: bool = False
    results: int = 0
    entries: int = 0
    outdated: int = 0
    _places: set[tuple[str, str]] = field(default_factory=set)

    def write(self, format_name: str, output: Path | BinaryIO, as_folder: bool = False) -> None:
        chosen = self._chosen()
        first = list(itertools.islice(chosen, 2))
        if not first:
            raise self._nothing_chosen()
        several, chosen = len(first) > 1, itertools.chain(first, chosen)
        if not isinstance(output, Path):
            output.writelines(_stream(format_name, chosen, several))
        elif output.resolve().is_relative_to(self.reader.folder.resolve()):
            raise UserError(
                f"{output} is inside the results folder, where asv would read it. Give another -o."
            )
        elif format_name == PER_ENTRY:
            for name, (_, entries) in with_file_names(chosen):
                _write_per_entry(_folder(output) / name if several else _folder(output), entries)
        elif (
            as_folder
            or output.is_dir()
            or (several and (format_name, output.suffix.lower()) != ("csv", ".csv"))
        ):
            suffix, encode = FORMATS[format_name]
            folder = _folder(output)
            for name, (result, entries) in with_file_names(chosen):
                write_atomically({folder / (name + suffix): encode(result, entries)})
        elif output.exists() and not output.is_file():
            with output.open("wb") as device:  # Such as /dev/null or a pipe, which must not be replaced.
                device.writelines(_stream(format_name, chosen, several))
        else:
            write_atomically({output: _stream(format_name, chosen, several)})

    def _chosen(self) -> Iterator[Chosen]:
        selection = Selection(self.patterns)
        for stored in self.reader.results(self.commits):
            result, origin = stored.as_result(), stored.origin
            self._places.add((origin.machine, origin.environment))
            if self.machine in (None, origin.machine) and self.environment in (None, origin.environment):
                entries = ResultEntries(result, selection, self.samples)
                count, outdated = entries.counts()
                if count:
                    self.results += 1
                    self.entries += count
                    self.outdated += outdated
                    yield result, entries

    def _nothing_chosen(self) -> UserError:
        if not self._places:
            where = "" if self.commits is None else " for those commits"
            return UserError(
                f"{self.reader.folder} holds no readable result{where}. Measure with `asv-adapter run`, "
                "or give the folder that holds benchmarks.json as --results-dir."
            )
        places = "".join(
            f"\n  -m {machine} -E {environment}" for machine, environment in sorted(self._places)
        )
        return UserError(f"Nothing stored matches the selection. Check -b, and choose among:{places}")


def commits_in(spec: str | None, git: Callable[[], Git], results_dir: Path) -> list[str] | None:
    """None is all. Hashes that git does not know are looked up among the results, in order of date."""
    if spec in (None, "ALL", "EXISTING"):
        return None
    if spec == "NEW":
        raise UserError("NEW means the commits that have no results yet. Give a range such as A..B, or none.")
    try:
        return git().range(spec)
    except UserError:
        ends = STORED_RANGE.fullmatch(spec.lower())
        if ends is None:
            raise
    origins = (result.origin for result in Reader(results_dir, None, lambda _: None).results())
    stored = [commit for _, commit in sorted({(origin.date_ms, origin.commit) for origin in origins})]
    positions: list[int] = []
    for prefix in filter(None, ends.groups()):
        found = {commit: position for position, commit in enumerate(stored) if commit.startswith(prefix)}
        if len(found) != 1:
            raise UserError(
                f"{prefix} names {len(found)} of the commits in {results_dir}. Give one's full hash."
            )
        positions += found.values()
    return stored[positions[0] + (len(positions) > 1) : positions[-1] + 1]


def _stream(format_name: str, chosen: Iterator[Chosen], several: bool) -> Iterable[bytes]:
    if format_name == "csv":
        return itertools.chain([tidy_csv.header()], itertools.starmap(tidy_csv.rows, chosen))
    if format_name == PER_ENTRY:
        raise UserError(f"The format {PER_ENTRY} writes a file per entry. Give -o FOLDER.")
    if several:
        raise UserError(
            "Several results are selected, and each needs a file. Give -o FOLDER, or choose one with "
            "a commit, -m and -E, or use --format csv."
        )
    return itertools.starmap(FORMATS[format_name].encode, chosen)


def _folder(path: Path) -> Path:
    if path.exists() and not path.is_dir():
        raise UserError(f"{path} is a file, and this export needs a folder. Give another -o.")
    return path


def with_file_names(chosen: Iterator[tuple[Result, T]]) -> Iterator[tuple[str, tuple[Result, T]]]:
    """All in one folder, as TensorFlow's uploader wants them."""
    taken: set[str] = set()
    for result, entries in chosen:
        origin = result.origin
        wanted = re.sub(r"[^\w.+-]", "_", f"{origin.commit[:8]}-{origin.machine}-{origin.environment}")
        yield _file_name(wanted, taken), (result, entries)


def _write_per_entry(folder: Path, entries: Iterable[Entry]) -> None:
    by_name: dict[str, list[Entry]] = {}
    for entry in entries:
        by_name.setdefault(entry.name, []).append(entry)
    taken: set[str] = set()
    for name, samples in by_name.items():
        wanted = wire.utf8(name).decode().replace("/", "__")
        write_atomically({folder / _file_name(wanted, taken): entries_format.to_binary(samples)})


def _file_name(wanted: str, taken: set[str]) -> str:
    """The wanted name, unless it is taken, hidden or impossible."""
    name = wanted
    while (
        name[:1] in ("", ".")
        or "\0" in name
        or len(name.encode()) > MAX_NAME_BYTES
        or name.casefold() in taken
    ):
        name = f"{re.sub(r'[^A-Za-z0-9-]', '_', wanted)[:100]}_{digest(name)}"
    taken.add(name.casefold())
    return name
