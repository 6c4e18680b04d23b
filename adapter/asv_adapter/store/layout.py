"""Where things lie in a results folder, and who may write there."""

import contextlib
import hashlib
import os
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from asv_adapter.errors import UserError
from asv_adapter.files import check_machine_name
from asv_adapter.records import Origin

ASV_FORMAT = 2
DEFINITIONS = "benchmarks.json"
MACHINE = "machine.json"
HISTORY, EVIDENCE = "executions", "evidence"
"""The folders, in each machine's, for the logs of the history and for those of verdicts."""
EDITIONS = "adapter-suites"
SUFFIX = ".jsonl"
"""Not `.json`, because asv reads every such file as a result."""
FORMAT_1_SUFFIX = ".adapter"
ENVIRONMENTS_LOCK = ".asv-adapter.lock"
WAITING = "Waiting for another run that uses {}"

_LOG_NAME = re.compile(r"([0-9a-f]{8,64})-(.+)\.\w+\.jsonl")
_RESULT_NAME = re.compile(r"[0-9a-f]{8}.*\.json")
_COMMIT = re.compile(rb'"commit_hash": ?"(\w+)"')


class Location(NamedTuple):
    """The files of one result. Any of them may be missing."""

    view: Path
    logs: tuple[Path, ...] = ()
    is_evidence: bool = False
    """Evidence has no view: `view` only names it."""

    @property
    def format_1(self) -> Path:
        return self.view.with_suffix(FORMAT_1_SUFFIX)

    @property
    def key(self) -> str:
        return f"{self.view.parent.name}/{EVIDENCE * self.is_evidence}/{self.view.name}"

    def signature(self) -> str:
        """Changes with any of the files."""
        paths = self.logs if self.is_evidence else (self.view, self.format_1, *self.logs)
        return " ".join(map(_stamp, paths))


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except FileNotFoundError:
        return "-"
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def machine_folders(results_dir: Path) -> list[Path]:
    """One machine's folder can be read alone."""
    if (results_dir / MACHINE).exists() or (results_dir / HISTORY).is_dir():
        return [results_dir]
    folders = {path.parent for path in results_dir.glob(f"*/*/{MACHINE}")}
    return sorted(
        folders.union(path for path in results_dir.glob("*") if path.is_dir() and path.name != EDITIONS)
    )


def locations(
    results_dir: Path, commits: Collection[str] | None = None, evidence: bool = False
) -> list[Location]:
    """Every result, or at least all those of the given commits."""
    prefixes = None if commits is None else {commit[:8] for commit in commits}
    found = (
        location
        for folder in machine_folders(results_dir)
        for location in _in_folder(folder, prefixes, evidence)
    )
    return sorted(found, key=lambda location: location.view)


def _in_folder(folder: Path, prefixes: Collection[str] | None, evidence: bool) -> Iterator[Location]:
    def names(path: Path) -> list[str]:
        listed = os.listdir(path) if path.is_dir() else []
        return sorted(name for name in listed if prefixes is None or name[:8] in prefixes)

    records = folder / (EVIDENCE if evidence else HISTORY)
    logs: dict[tuple[str, str], list[Path]] = defaultdict(list)
    for name in names(records):
        if match := _LOG_NAME.fullmatch(name):
            logs[match[1], match[2]].append(records / name)
    claimed: set[str] = set()
    for (commit, environment), paths in logs.items():
        view = _view_path(folder, commit, environment, claimed)
        claimed.add(view.name)
        yield Location(view, tuple(paths), evidence)
    # asv passes over a folder whose machine.json is lost, but each result names its own machine.
    is_asvs = (folder / MACHINE).exists()
    for name in () if evidence else names(folder):
        is_result = name.endswith(".json") and name not in (MACHINE, DEFINITIONS) and name not in claimed
        if is_result and (is_asvs or _RESULT_NAME.fullmatch(name)):
            yield Location(folder / name)


def _view_path(folder: Path, commit: str, environment: str, claimed: Collection[str] = ()) -> Path:
    """Two commits that share asv's eight digits get a file each."""
    usual, longer = (folder / f"{prefix}-{environment}.json" for prefix in (commit[:8], commit))
    if usual.name in claimed or longer.exists():
        return longer
    with contextlib.suppress(FileNotFoundError), usual.open("rb") as file:
        if (owner := _COMMIT.search(file.read(200))) and owner[1].decode() != commit:
            return longer
    return usual


def _environment_part(origin: Origin) -> str:
    if not re.fullmatch("[0-9a-f]{8,64}", origin.commit) or re.search(r"[/\\\0]", origin.environment):
        raise UserError(
            f"{origin.commit}-{origin.environment} cannot name a file. Check its commit and its environment."
        )
    if len(origin.environment) >= 128:  # As asv.results.get_filename does, which takes too long to import.
        return "env-" + hashlib.md5(origin.environment.encode()).hexdigest()
    return origin.environment


def log_path(results_dir: Path, origin: Origin, token: str, evidence: bool = False) -> Path:
    """The token is random or a digest of the content, so two clones never give different files one name."""
    folder = results_dir / check_machine_name(origin.machine) / (EVIDENCE if evidence else HISTORY)
    return folder / f"{origin.commit}-{_environment_part(origin)}.{token}{SUFFIX}"


def location_of(
    results_dir: Path, origin: Origin, logs: Collection[Path] = (), evidence: bool = False
) -> Location:
    folder = results_dir / check_machine_name(origin.machine)
    return Location(
        _view_path(folder, origin.commit, _environment_part(origin)), tuple(sorted(logs)), evidence
    )


def logs_by_result(folder: Path) -> dict[str, set[Path]]:
    """The logs in one machine's `executions` or `evidence`, by their name up to the token."""
    found: dict[str, set[Path]] = defaultdict(set)
    for name in os.listdir(folder) if folder.is_dir() else ():
        if _LOG_NAME.fullmatch(name):
            found[name.rsplit(".", 2)[0]].add(folder / name)
    return found


def has_format_1(results_dir: Path) -> bool:
    return any(results_dir.glob(f"*/*{FORMAT_1_SUFFIX}"))


def set_aside(path: Path, why: str) -> None:
    """Move a damaged file to where asv does not look."""
    names = (path.with_name(f"{path.name}.damaged{n or ''}") for n in range(sys.maxsize))
    path.rename(next(name for name in names if not name.exists()))
    print(f"{path} is damaged ({why}). It is set aside as *.damaged.", file=sys.stderr)


def remove_drafts(results_dir: Path) -> None:
    """What our own writes leave when they are killed."""
    for pattern in (".*.tmp", "*/.*.tmp", "*/*/.*.tmp"):
        for draft in results_dir.glob(pattern):
            draft.unlink()


@contextlib.contextmanager
def turn(results_dir: Path, env_dir: Path | None = None, wait: bool = True) -> Iterator[None]:
    """Wait until no other run uses these folders, or without `wait` raise BlockingIOError.

    The kernel frees the locks when their holder dies.
    """
    import filelock

    with contextlib.ExitStack() as held:
        # Always in this order, so that two runs cannot wait for each other.
        results_dir.mkdir(parents=True, exist_ok=True)
        held.enter_context(
            _folder_lock(results_dir, wait) if os.name == "posix" else contextlib.nullcontext()
        )
        if env_dir:
            env_dir.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(env_dir / ENVIRONMENTS_LOCK, thread_local=False)
            try:
                held.enter_context(lock.acquire(blocking=False))
            except filelock.Timeout:
                print(WAITING.format(env_dir), file=sys.stderr)
                held.enter_context(lock.acquire(poll_interval=0.5))
        yield


@contextlib.contextmanager
def _folder_lock(folder: Path, wait: bool) -> Iterator[None]:
    """Users commit their results, so there must be no lock file among them. filelock needs one."""
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if not wait:
                raise
            print(WAITING.format(folder), file=sys.stderr)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # A fork of asv's may still have it open.
        os.close(descriptor)
