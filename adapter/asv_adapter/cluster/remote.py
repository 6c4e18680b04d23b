"""What runs on a Dask worker: each job in a process of its own, and one job per host at a time."""

import copyreg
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
from types import MappingProxyType
from typing import Any, NamedTuple

import filelock
import platformdirs

from asv_adapter.cluster import shipping, variables
from asv_adapter.errors import BuildError, UserError
from asv_adapter.measure.sweep import Outcome, Sweep
from asv_adapter.process import guarded
from asv_adapter.project.project import Project
from asv_adapter.records import Definition, Origin, digest
from asv_adapter.series.catalog import MethodFacts, SuiteState
from asv_adapter.series.selection import Selection
from asv_adapter.store.writing import Store

ABANDONED_AFTER_S = 7 * 24 * 3600

# Records have these as defaults.
copyreg.pickle(MappingProxyType, lambda mapping: (dict, (dict(mapping),)))  # type: ignore[arg-type, return-value]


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
    suites: dict[str, SuiteState]
    methods: dict[str, MethodFacts]
    handwritten: dict[str, Definition]
    outcome: Outcome | None


def _host_name() -> str:
    return os.environ.get("ASV_ADAPTER_HOST") or platform.node()


def describe_host() -> Host:
    from asv_adapter.asv_compat import asv_setup

    version = importlib.metadata.version("asv-adapter")
    return Host(
        _host_name(), os.environ.get("ASV_ADAPTER_POOL") or None, asv_setup.machine_defaults(), version
    )


def _home() -> Path:
    return platformdirs.user_cache_path("asv-adapter") / f"host-{digest(_host_name())}"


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
                argv,
                variables.without_dasks(),
                Path(folder),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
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
    from asv_adapter.measure.workbench import Workbench, origin_in

    workspace = _workspace(job)
    if job.parcel:
        cache = _home() / f"project-{digest(job.project, job.parcel.object_format)}"
        config = shipping.unpack(job.parcel, cache, workspace)
        (workspace / "config").write_text(str(config))
    project = Project.load(Path((workspace / "config").read_text()))
    with Store.open(project, builds=True) as store:
        benches = Workbench.all_of(store, None, job.environment, job.python)
        bench, selection = benches[job.environment_index], Selection(())
        if not bench.builds_commits:
            # The tree is a copy of HEAD, and is measured in place of any version that is installed here.
            bench.may_store = True
            tree = [str(workspace / "tree" / part) for part in ("src", "")]
            for name in {"PYTHONPATH"} | os.environ.keys() & {"ASV_PYTHONPATH"}:
                os.environ[name] = os.pathsep.join(filter(None, [*tree, os.environ.get(name)]))
        outcome = None
        if job.commit and job.methods is not None:
            selection.share = job.methods.__contains__
            outcome = Sweep(bench, selection, job.samples, force=False).visit(job.commit)
        stand_ins = {}
        if job.commit and job.methods is None:
            try:
                listed = (
                    method for group in bench.methods_by_suite(selection, job.commit) for method in group
                )
                stand_ins = {method.id: MethodFacts(method) for method in listed if not method.version}
            except BuildError as error:
                outcome = Outcome(job.commit, build_failure=str(error))
            bench.end_workers()
        return Answer(
            [origin_in(other.env, {"machine": ""}, "", 0) for other in benches],
            store.catalog.suites,
            store.catalog.methods | stand_ins if job.methods is None else {},
            store.translator.handwritten,
            outcome,
        )
