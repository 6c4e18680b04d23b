"""Where things lie in a results folder, and who may write there."""

import contextlib
import hashlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from asv_adapter.errors import UserError
from asv_adapter.files import check_machine_name
from asv_adapter.store import sidecar

ASV_FORMAT = 2
DEFINITIONS = "benchmarks.json"
MACHINE = "machine.json"
LOCK = ".asv-adapter.lock"


def result_paths(results_dir: Path) -> list[Path]:
    """Every file that asv would read as a result."""
    return sorted(
        Path(folder, name)
        for folder, _, names in os.walk(results_dir)
        if MACHINE in names
        for name in names
        if name.endswith(".json") and name not in (MACHINE, DEFINITIONS)
    )


def result_path(results_dir: Path, machine: str, commit_prefix: str, environment: str) -> Path:
    if Path(name := f"{commit_prefix}-{environment}.json").name != name:
        raise UserError(f"{name!r} cannot name a result file. Check its commit and its environment.")
    check_machine_name(machine)
    if len(environment) >= 128:  # As asv.results.get_filename does, which takes too long to import.
        environment = "env-" + hashlib.md5(environment.encode()).hexdigest()
    return results_dir / machine / f"{commit_prefix}-{environment}.json"


def set_aside(path: Path, why: str) -> None:
    """Move a damaged file to where asv does not look."""
    for damaged in (path, sidecar.path_for(path)):
        if damaged.exists():
            names = (damaged.with_name(f"{damaged.name}.damaged{n or ''}") for n in range(sys.maxsize))
            damaged.rename(next(name for name in names if not name.exists()))
    print(f"{path} is damaged ({why}). It is set aside as *.damaged, to be measured again.", file=sys.stderr)


def set_aside_truncated(results_dir: Path) -> None:
    """asv writes in place, so a kill or a full disk leaves a file cut short."""
    for draft in [*results_dir.glob(".*.tmp"), *results_dir.glob("*/.*.tmp")]:
        draft.unlink()  # Our own writes leave these instead.
    for path in [*result_paths(results_dir), *results_dir.glob(DEFINITIONS)]:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - 64))
            whole = file.read().rstrip().endswith(b"}")
        if not whole:
            set_aside(path, "cut short")


@contextlib.contextmanager
def turn(results_dir: Path, env_dir: Path | None = None) -> Iterator[None]:
    """Wait until no other run uses these folders. The kernel frees the locks when their holder dies."""
    import filelock

    with contextlib.ExitStack() as held:
        # Always in this order, so that two runs cannot wait for each other.
        for folder in dict.fromkeys(filter(None, (results_dir, env_dir))):
            folder.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(folder / LOCK, thread_local=False)
            try:
                held.enter_context(lock.acquire(blocking=False))
            except filelock.Timeout:
                print(f"Waiting for another run that uses {folder}", file=sys.stderr)
                held.enter_context(lock.acquire(poll_interval=0.5))
        yield
