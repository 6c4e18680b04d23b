"""What runs on a Dask worker: each job in a process of its own, and one job per host at a time."""

import contextlib
import importlib.metadata
import os
import pickle
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from asv_adapter.cluster import shipping
from asv_adapter.errors import BuildError, UserError
from asv_adapter.measure.sweep import Sweep, Visited
from asv_adapter.process import guarded
from asv_adapter.project.project import Project
from asv_adapter.records import Origin
from asv_adapter.series import naming
from asv_adapter.series.catalog import Known, Listed
from asv_adapter.series.translation import Definition
from asv_adapter.store.sidecar import Header

ABANDONED_AFTER_S = 7 * 24 * 3600


class Host(NamedTuple):
    name: str
    pool: str | None
    record: dict[str, str]
    """asv's description of the machine."""
    version: str


class Job(NamedTuple):
    sweep_id: str
    project: str
    environment: str | None
    python: str | None
    parcel: shipping.Parcel | None = None
    commit: str | None = None
    """None only sets up, and names the environments."""
    methods: frozenset[str] | None = None
    """None lists the suites at the commit, and measures nothing."""
    environment_index: int = 0
    samples: int | None = None


class Answer(NamedTuple):
    origins: list[Origin]
    """One per environment. The commit and the machine are for the caller to fill in."""
    suites: dict[str, Listed]
    known: dict[str, Known]
    handwritten: dict[str, Definition]
    header: Header
    visited: Visited | None


def _host_name() -> str:
    return os.environ.get("ASV_ADAPTER_HOST") or platform.node()


def describe_host() -> Host:
    from asv_adapter.asv_compat import asv_setup

    version = importlib.metadata.version("asv-adapter")
    return Host(
        _host_name(), os.environ.get("ASV_ADAPTER_POOL") or None, asv_setup.machine_defaults(), version
    )


def _home() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "asv-adapter" / f"host-{naming.digest(_host_name())}"


def _workspace(job: Job) -> Path:
    return _home() / "sweeps" / job.sweep_id


def perform(job: Job) -> Answer:
    """asv changes the working folder and holds global state, which a worker's threads must not share."""
    _home().mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(_home() / "measuring.lock"), tempfile.TemporaryDirectory() as folder:
        request, reply, log = (Path(folder, name) for name in ("request", "reply", "log"))
        request.write_bytes(pickle.dumps(job))
        with log.open("wb") as output:
            argv = [sys.executable, "-c", f"import {__name__} as m; m.main()", str(request), str(reply)]
            process = guarded.Guarded(
                argv, os.environ, Path(folder), stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        process.process.wait()
        code = process.end()
        if not reply.exists():
            raise UserError(
                f"The job on {_host_name()} {guarded.describe_exit(code)}.\n{guarded.output_tail(log)}"
            )
        answer: Answer | UserError = pickle.loads(reply.read_bytes())
    if isinstance(answer, UserError):
        raise answer
    return answer


def clean_up(job: Job) -> None:
    shutil.rmtree(_workspace(job), ignore_errors=True)
    for left_behind in _workspace(job).parent.glob("*"):
        if time.time() - left_behind.stat().st_mtime > ABANDONED_AFTER_S:
            shutil.rmtree(left_behind, ignore_errors=True)


def main() -> None:
    answer: Any
    try:
        answer = _answer(pickle.loads(Path(sys.argv[1]).read_bytes()))
    except UserError as error:
        answer = UserError(f"On {_host_name()}: {error}")
    Path(sys.argv[2]).write_bytes(pickle.dumps(answer))


def _answer(job: Job) -> Answer:
    from asv_adapter.measure.session import Session, origin_in

    workspace = _workspace(job)
    if job.parcel:
        config = shipping.unpack(job.parcel, _home() / f"project-{naming.digest(job.project)}", workspace)
        (workspace / "config").write_text(str(config))
    project = Project.load(Path((workspace / "config").read_text()))
    with Session.open(project, environment=job.environment, python=job.python) as session:
        session.use(session.environments[job.environment_index])
        if not session.builds_commits:
            session.vouch_for_working_tree(workspace / "tree")
        visited = None
        if job.commit and job.methods is not None:
            session.selection.share = job.methods.__contains__
            visited = Sweep(session, job.samples, force=False).visit(job.commit)
        elif job.commit:
            with contextlib.suppress(BuildError):  # The header tells.
                unloaded = [
                    m for group in session.methods_by_suite(job.commit) for m in group if not m.version
                ]
                session.store.catalog.methods.update((method.id, Known(method)) for method in unloaded)
        catalog = session.store.catalog
        return Answer(
            [origin_in(env, {"machine": ""}, "", 0) for env in session.environments],
            catalog.suites,
            catalog.methods if job.methods is None else {},
            session.store.translator.handwritten,
            session.result(job.commit).header if job.commit else Header(),
            visited,
        )
