"""Answers the generated benchmarks (guest/bridge.py) from a thread in stock asv's process.

asv pulls one series at a time. The first series of a method makes it execute, and the others read
the same executions. Once asv has saved a commit, the store is given all that asv could not hold.
"""

import json
import os
import tempfile
import threading
import time
import traceback
from collections import Counter
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Listener
from pathlib import Path
from typing import Any

from asv.console import log

from asv_adapter.builds.build import Build
from asv_adapter.builds.inventory import noted_install
from asv_adapter.builds.layout import Layout
from asv_adapter.errors import UserError
from asv_adapter.measure.runner import Runner
from asv_adapter.plugin.discovery import Offer, Rounds
from asv_adapter.project.project import Project
from asv_adapter.records import Execution, Method, MethodRun, Status
from asv_adapter.series import translation
from asv_adapter.series.translation import Cell, Slot
from asv_adapter.store.result import StoredResult
from asv_adapter.store.writing import Store

Message = dict[str, Any]
Cells = dict[tuple[str, str], Cell]
"""By name and quantity, which stay the same when a series turns out not to be in seconds."""


@dataclass
class Visit:
    """asv's dealings with one commit in one environment. With interleaved rounds it comes back."""

    runner: Runner
    environment: str | None
    learned: dict[str, MethodRun] = field(default_factory=dict)
    """Executions from discovery, which count as first samples."""
    rounds: dict[str, list[Cells]] = field(default_factory=dict)
    asked: Counter[tuple[str, int]] = field(default_factory=Counter)
    unsettled: list[MethodRun] = field(default_factory=list)
    settled: set[str] = field(default_factory=set)
    profiled: dict[tuple[str, str], tuple[int, bytes]] = field(default_factory=dict)
    """By benchmark and method: the index of the params that carry the profile, and the profile."""


class Broker:
    def __init__(self, project: Project, command: str, args: Any, machine: str) -> None:
        self._project, self._args, self._machine = project, args, machine
        self._command, self._store = command, Store(project)
        self._rounds = Rounds.of(command, args, project.settings.samples)
        if timeout_s := (getattr(args, "attribute", None) or {}).get("timeout"):
            project.suites.update({key: replace(s, timeout_s=timeout_s) for key, s in project.suites.items()})
        self._offer = Offer(project, self._store, command, args, self._rounds)
        self._visits: dict[tuple[Any, ...], Visit] = {}
        self._visit: Visit | None = None
        self._pid, self._busy = os.getpid(), threading.RLock()
        self._started_ms = int(time.time() * 1000)
        if command in ("Run", "Continuous"):
            self._store.protect_definitions()

    def listen(self) -> str:
        # On POSIX this is a socket in a folder that only this user can enter.
        listener = Listener()
        threading.Thread(target=self._serve, args=(listener,), daemon=True).start()
        return str(listener.address)

    def _serve(self, listener: Listener) -> None:
        while True:
            try:
                with listener.accept() as connection:
                    connection.send_bytes(
                        json.dumps(self._answer(json.loads(connection.recv_bytes()))).encode()
                    )
            except (EOFError, ConnectionError):
                continue  # asv has ended that benchmark's process.

    def _answer(self, request: Message) -> Message:
        try:
            with self._busy:
                reply: Message = getattr(self, f"_on_{request['action']}")(request)
                return reply
        except (UserError, OSError) as error:
            log.error(str(error))
            return {"error": str(error)}
        except Exception:
            return {"error": traceback.format_exc()}  # asv would wait for ever on a dead thread.

    def _on_discover(self, request: Message) -> Message:
        visit = self._enter(request)
        for run in self._offer.learn(visit.runner):
            visit.learned[run.method.id] = run
        self._store.catalog.save()
        return {"definitions": self._offer.definitions()}

    def _on_counts(self, request: Message) -> Message:
        return {"counts": {name: self._offer.param_count(name) for name in self._offer.slots}}

    def _on_samples(self, request: Message) -> Message:
        visit, slot = self._enter(request), self._offer.slots[request["name"]][request["index"]]
        rounds = visit.rounds.setdefault(slot.method.id, [])
        turn = visit.asked[request["name"], request["index"]]
        visit.asked[request["name"], request["index"]] += 1
        if turn == len(rounds):
            rounds.append(self._execute_round(visit, slot.method))
        return self._reply_for(slot, rounds[turn])

    def _execute_round(self, visit: Visit, method: Method) -> Cells:
        run = visit.learned.pop(method.id, None)
        executions: tuple[Execution, ...] = run.executions if run else ()
        sampling = self._rounds.sampling
        if run is None or (len(executions) < sampling.count and executions[-1].status is Status.OK):
            (run,) = visit.runner.execute([method], replace(sampling, count=sampling.count - len(executions)))
            run = run._replace(executions=executions + run.executions)
        visit.unsettled.append(run)
        status, reason = translation.outcome(run.executions)
        cells = self._store.translator.cells(run)
        if status.is_failure:
            log.warning(f"{method.id} failed: {reason.splitlines()[0]}")
            cells = [cell._replace(samples=(), failed=True, reason=reason) for cell in cells]
        return {cell.slot.series[:2]: cell for cell in cells}

    def _reply_for(self, slot: Slot, cells: Cells) -> Message:
        cell = cells.get(slot.series[:2])
        wanted = self._rounds.sampling
        if cell is None or cell.slot.inverse != slot.inverse:
            return {
                "status": "skipped",
                "reason": "This commit reports it otherwise; that is stored when the run ends.",
            }
        if not cell.samples:
            return {"status": "failed" if cell.failed else "skipped", "reason": cell.reason}
        if len(cell.samples) < wanted.count and wanted.patience_s is None:
            return {
                "status": "skipped",
                "reason": "Only some executions reported it; they are stored when the run ends.",
            }
        return {"status": "ok", "samples": cell.samples, "number": self._rounds.number}

    def _on_profile(self, request: Message) -> Message:
        visit, slot = self._enter(request), self._offer.slots[request["name"]][request["index"]]
        # asv_runner tears down after every sample, and only the last request's file is read.
        if (key := (slot.benchmark, slot.method.id)) not in visit.profiled:
            with tempfile.TemporaryDirectory() as folder:
                visit.runner.profile(slot.method, Path(folder))
                taken = b"".join(path.read_bytes() for path in Path(folder).glob("functions.pstats"))
            visit.profiled[key] = request["index"], taken
        # asv adds up the profiles of a benchmark's params, so each method gives just one.
        index, profile = visit.profiled[key]
        Path(request["path"]).write_bytes(profile if index == request["index"] else b"")
        return {}

    def _enter(self, request: Message) -> Visit:
        environ = request["environ"]
        # Where asv builds nothing it sets none of these, so they can only have been inherited.
        built = environ.get("ASV_ENV_DIR") != os.environ.get("ASV_ENV_DIR")
        commit = environment = None
        if built:
            # Not ASV_COMMIT: that is stale after a parallel build, and where environments share a folder.
            status = json.loads(Path(environ["ASV_ENV_DIR"], "asv-install-status.json").read_bytes())
            commit = environ["ASV_COMMIT"] = status["commit_hash"]
            environment = environ["ASV_ENV_NAME"]
        cpus = request["cpus"] and frozenset(request["cpus"])
        key = request["python"], commit, environment, cpus
        if key not in self._visits or self._visits[key] is not self._visit:
            self.leave_build()
        if key not in self._visits:
            build = Build(None, request["python"], environ, Path(request["prefix"]), cpus=cpus)
            if commit:
                build = self._as_installed(
                    replace(build, commit=commit, env_dir=Path(environ["ASV_ENV_DIR"]))
                )
            runner = Runner(self._project, self._store.translator, build, log.warning)
            self._visits[key] = Visit(runner, environment)
        self._visit = self._visits[key]
        return self._visit

    def _as_installed(self, build: Build) -> Build:
        noted, digest, packages = noted_install(Layout(build.env_dir))
        if noted != build.commit:
            # asv installed it, unwatched. A name that is here and in the checkout too is the project's.
            installed = {path.stem for path in build.env_dir.glob("lib/*/site-packages/*")}
            digest, packages = (
                None,
                packages | (installed & {path.stem for path in self._project.root.iterdir()}),
            )
        return replace(build, digest=digest, packages=packages)

    def leave_build(self) -> None:
        """End the workers of the installed commit, and store its details."""
        if os.getpid() == self._pid and self._visit:
            visit, self._visit = self._visit, None
            visit.runner.close()
            # `asv continuous` reads its files again at the end, and expects them as it left them.
            if self._command != "Continuous":
                self._settle(visit)
                if self._rounds.count == 1:
                    self._visits = {key: other for key, other in self._visits.items() if other is not visit}

    def _settle(self, visit: Visit) -> None:
        runs, visit.unsettled = visit.unsettled, []
        result = self._saved_by_asv(visit) if runs else None
        if result is None:
            return  # A dry run, a profile, or an interrupted commit.
        self._store.load_definitions()
        result.header = result.header._replace(build=visit.runner.build.digest, build_failure=None)
        for run in runs:
            append = run.method.id in visit.settled or getattr(self._args, "append_samples", False)
            result.add(run, append)
            visit.settled.add(run.method.id)
        self._store.save(result)

    def _saved_by_asv(self, visit: Visit) -> StoredResult | None:
        """The visit's result, if asv has written it during this command."""
        build, named = visit.runner.build, getattr(self._args, "set_commit_hash", None)
        commit = self._project.git.resolve(named) if named else build.commit
        for path in (self._store.folder / self._machine).glob(f"{commit[:8]}-*.json") if commit else ():
            result = self._store.open_path(path, rewritten={name for name, _ in visit.asked})
            if result and result.origin.commit == commit and result.started_since(self._started_ms):
                origin = result.origin
                if (
                    origin.environment == visit.environment
                    if visit.environment
                    else origin.python == build.python
                ):
                    return result
        return None

    def close(self) -> None:
        if not self._busy.acquire(blocking=False):
            return  # Interrupted while measuring. The wardens end the workers once we have gone.
        self.leave_build()
        for visit in self._visits.values():
            self._settle(visit)
        self._store.load_definitions()
        self._store.refresh()
