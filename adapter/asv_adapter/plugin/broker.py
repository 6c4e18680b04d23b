"""Answers the generated benchmarks (guest/bridge.py) from a thread in stock asv's process.

asv pulls one series at a time. The first series of a method makes it execute, and the others read
the same executions. Just before asv saves a commit, they are logged, with all that its file held.
"""

import json
import os
import tempfile
import threading
import traceback
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Listener
from pathlib import Path
from typing import Any

from asv.console import log

from asv_adapter import messages
from asv_adapter.builds.build import Build
from asv_adapter.builds.environment import existing_environ
from asv_adapter.builds.inventory import noted_install
from asv_adapter.builds.layout import Layout
from asv_adapter.errors import UserError
from asv_adapter.measure.runner import Runner
from asv_adapter.plugin.discovery import Discovery, Rounds
from asv_adapter.records import Execution, Measurement, Method, MethodRun, Origin, Status, outcome
from asv_adapter.series import translation
from asv_adapter.series.summaries import summarise
from asv_adapter.series.translation import Slot
from asv_adapter.store.result import StoredResult
from asv_adapter.store.writing import Journal, Store

Message = dict[str, Any]
Round = dict[tuple[str, str], tuple[Slot, Measurement]]
"""By name and quantity, which stay the same when a series turns out not to be in seconds."""


@dataclass
class Installed:
    """asv's dealings with one commit in one environment. With interleaved rounds it comes back."""

    runner: Runner
    learned: dict[str, MethodRun] = field(default_factory=dict)
    """Executions from discovery, which count as first samples."""
    rounds: dict[str, list[Round]] = field(default_factory=dict)
    asked: Counter[tuple[str, int]] = field(default_factory=Counter)
    profiled: dict[tuple[str, str], tuple[int, bytes]] = field(default_factory=dict)
    """By benchmark and method: the index of the params that carry the profile, and the profile."""


class Broker:
    def __init__(self, store: Store, command: str, args: Any) -> None:
        self._project = project = store.project
        self._store, self._appends = store, getattr(args, "append_samples", False)
        self._rounds = Rounds.of(command, args, project.settings.samples)
        if timeout_s := (getattr(args, "attribute", None) or {}).get("timeout"):
            project.suites.update({key: replace(s, timeout_s=timeout_s) for key, s in project.suites.items()})
        self._discovery = Discovery(project, self._store, command, args, self._rounds)
        self._all_installed: dict[tuple[Any, ...], Installed] = {}
        self._installed: Installed | None = None
        self._pid, self._busy = os.getpid(), threading.RLock()
        interleaves = getattr(args, "interleave_rounds", False) is not False
        self._comes_back = command == "Continuous" or interleaves
        self._saved: list[Origin] = []
        self._unsaved: list[tuple[Runner, MethodRun]] = []
        self._journals: dict[tuple[str, str], tuple[StoredResult, dict[Runner, Journal]]] = {}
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
        installed = self._enter(request)
        for run in self._discovery.learn(installed.runner):
            installed.learned[run.method.id] = run
        self._store.save_catalog()
        return {"definitions": self._discovery.definitions()}

    def _on_counts(self, request: Message) -> Message:
        return {"counts": {name: self._discovery.param_count(name) for name in self._discovery.slots}}

    def _on_samples(self, request: Message) -> Message:
        installed, slot = self._enter(request), self._discovery.slots[request["name"]][request["index"]]
        rounds = installed.rounds.setdefault(slot.method.id, [])
        turn = installed.asked[request["name"], request["index"]]
        installed.asked[request["name"], request["index"]] += 1
        if turn == len(rounds):
            rounds.append(self._execute_round(installed, slot.method))
        return self._reply_for(slot, rounds[turn])

    def _execute_round(self, installed: Installed, method: Method) -> Round:
        run = installed.learned.pop(method.id, None)
        executions: tuple[Execution, ...] = run.executions if run else ()
        sampling = self._rounds.sampling
        if run is None or (len(executions) < sampling.count and executions[-1].status is Status.OK):
            (run,) = installed.runner.execute(
                [method], replace(sampling, count=sampling.count - len(executions))
            )
            run = run._replace(executions=executions + run.executions)
        self._unsaved.append((installed.runner, run))
        ending = outcome(run.executions)
        found = [
            (slot, translation.for_asv(slot, m))
            for slot, m in self._store.translator.measurements(summarise([run]))
        ]
        if ending.status.is_failure:
            log.warning(f"{method.id} failed: {' '.join(messages.in_full(ending).splitlines()[:2])}")
            found = [
                (slot, Measurement(slot.series, ending.status, reason=messages.in_full(ending)))
                for slot, _ in found
            ]
        return {slot.series[:2]: (slot, measurement) for slot, measurement in found}

    def _reply_for(self, asked: Slot, executed: Round) -> Message:
        slot, measurement = executed.get(asked.series[:2], (asked, None))
        wanted = self._rounds.sampling
        if measurement is None or slot.inverse != asked.inverse:
            return {
                "status": "skipped",
                "reason": "This commit reports it otherwise; that is stored when the run ends.",
            }
        if not measurement.samples:
            return {
                "status": "failed" if measurement.status.is_failure else "skipped",
                "reason": measurement.reason,
            }
        if len(measurement.samples) < wanted.count and wanted.patience_s is None:
            return {
                "status": "skipped",
                "reason": "Only some executions reported it; they are stored when the run ends.",
            }
        return {"status": "ok", "samples": measurement.samples, "number": self._rounds.number}

    def _on_profile(self, request: Message) -> Message:
        installed, slot = self._enter(request), self._discovery.slots[request["name"]][request["index"]]
        # asv_runner tears down after every sample, and only the last request's file is read.
        if (key := (slot.benchmark, slot.method.id)) not in installed.profiled:
            with tempfile.TemporaryDirectory() as folder:
                installed.runner.profile(slot.method, Path(folder))
                taken = b"".join(path.read_bytes() for path in Path(folder).glob("functions.pstats"))
            installed.profiled[key] = request["index"], taken
        # asv adds up the profiles of a benchmark's params, so each method gives just one.
        index, profile = installed.profiled[key]
        Path(request["path"]).write_bytes(profile if index == request["index"] else b"")
        return {}

    def _enter(self, request: Message) -> Installed:
        environ = request["environ"]
        # Where asv builds nothing it sets none of these, so they can only have been inherited.
        built = environ.get("ASV_ENV_DIR") != os.environ.get("ASV_ENV_DIR")
        commit = environment = None
        if built:
            # Not ASV_COMMIT: that is stale after a parallel build, and where environments share a folder.
            status = json.loads(Path(environ["ASV_ENV_DIR"], "asv-install-status.json").read_bytes())
            commit = environ["ASV_COMMIT"] = status["commit_hash"]
            environment = environ["ASV_ENV_NAME"]
        else:
            environ = existing_environ(environ)
        cpus = request["cpus"] and frozenset(request["cpus"])
        key = request["python"], commit, environment, cpus
        if key not in self._all_installed or self._all_installed[key] is not self._installed:
            self.leave_build()
        if key not in self._all_installed:
            build = Build(None, request["python"], environ, Path(request["prefix"]), cpus=cpus)
            if commit:
                build = self._as_installed(
                    replace(build, commit=commit, env_dir=Path(environ["ASV_ENV_DIR"]))
                )
            runner = Runner(self._store, build, log.warning)
            self._all_installed[key] = Installed(runner)
        self._installed = self._all_installed[key]
        return self._installed

    def _as_installed(self, build: Build) -> Build:
        noted, digest, packages = noted_install(Layout(build.env_dir))
        if noted != build.commit:
            # asv installed it, unwatched. A name that is here and in the checkout too is the project's.
            present = {path.stem for path in build.env_dir.glob("lib/*/site-packages/*")}
            digest, packages = (
                None,
                packages | (present & {path.stem for path in self._project.root.iterdir()}),
            )
        return replace(build, digest=digest, packages=packages)

    def leave_build(self) -> None:
        """End the workers of the installed commit."""
        if os.getpid() == self._pid and self._installed:
            installed, self._installed = self._installed, None
            installed.runner.close()
            if not self._comes_back:
                self._all_installed = {
                    key: other for key, other in self._all_installed.items() if other is not installed
                }

    def before_saving(self, origin: Origin, benchmarks: Collection[str] | None) -> None:
        """asv saves straight after measuring, so the runs since it last did are this result's."""
        with self._busy:
            runs, self._unsaved = self._unsaved, []
            if (key := (origin.commit, origin.environment)) not in self._journals:
                self._store.prepare(origin, every_row=True)
                self._journals[key] = self._store.result(origin), {}
                self._saved.append(origin)
            earlier, journals = self._journals[key]
            for runner, run in runs:
                if runner not in journals:
                    journals[runner] = self._store.journal(origin, runner.visit)
                journals[runner].add(
                    run if self._appends else run._replace(replaces=earlier.superseded_by(run))
                )
            if not self._comes_back:
                del self._journals[key]

    def close(self) -> None:
        if not self._busy.acquire(blocking=False):
            return  # Interrupted while measuring. The wardens end the workers once we have gone.
        self.leave_build()
        self._store.save_catalog()
        store = Store(self._project)
        for origin in self._saved:
            # A git merge may drop asv's file, but never a log.
            store.prepare(origin, every_row=True, selected=self._discovery.patterns)
        # Not before: `asv continuous` reads its files again at the end, and expects them as it left them.
        store.update_view(migrate=False)
