"""The asv benchmarks behind `benchmarks/translated.py`.

They import no suite and measure nothing. They ask the plugin, in asv's own process, which
benchmarks exist and what their methods reported, and hand that to asv_runner.
"""

from __future__ import annotations

import importlib.util
import json
import os
import sys
from multiprocessing.connection import Client
from types import SimpleNamespace
from typing import Any

from asv_runner.benchmarks.mark import SkipNotImplemented
from asv_runner.benchmarks.track import TrackBenchmark

HEARTBEAT_S = 20
PARAM_COUNTS: dict[str, int] = {}


def _sibling(name: str) -> Any:
    """This file is loaded by its path and belongs to no package, so it cannot import its neighbours."""
    path = os.path.join(os.path.dirname(__file__), f"{name}.py")
    spec: Any = importlib.util.spec_from_file_location(f"_asv_adapter_{name}", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


runner_internals = _sibling("runner_internals")


def ask(**request: Any) -> Any:
    with Client(os.environ["ASV_ADAPTER_ADDRESS"]) as connection:
        connection.send_bytes(json.dumps(request).encode())
        while not connection.poll(HEARTBEAT_S):
            print(end=" ", flush=True)  # asv ends a process that has been silent for too long.
        reply = json.loads(connection.recv_bytes())
    if "error" in reply:
        fail(reply["error"])
    return reply


def fail(reason: str) -> None:
    print(reason, file=sys.stderr, flush=True)
    os._exit(1)  # An exception would bury the reason under asv_runner's traceback.


def interpreter() -> dict[str, Any]:
    cpus = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    return {"python": sys.executable, "prefix": sys.prefix, "environ": dict(os.environ), "cpus": cpus}


class Label(str):
    """asv shows a parameter by its repr, and Python's would add escapes."""

    def __repr__(self) -> str:
        return str(self)


class Replay:
    """One series' samples, as asv_runner wants them."""

    def __init__(self, name: str, owner: Any) -> None:
        self._name, self._owner = name, owner
        self._reply: dict[str, Any] = {}
        self._index = self._calls = 0
        self._reading = 0.0

    def setup(self, index: int = 0) -> None:
        if self._reply:  # asv_runner sets up again for every sample.
            return
        self._index = index
        self._reply = ask(action="samples", name=self._name, index=index, **interpreter())
        if self._reply["status"] == "failed":
            fail(self._reply["reason"])
        if self._reply["status"] == "skipped":
            raise SkipNotImplemented(self._reply["reason"])
        self._owner.repeat = len(self._reply["samples"])

    def time(self, index: int = 0) -> None:
        # It cycles, so that `-a number=` and `-a warmup_time=` still end with each sample once.
        samples = self._reply["samples"]
        self._reading = samples[self._calls // self._reply["number"] % len(samples)]
        self._calls += 1

    def timer(self) -> float:
        """Zero before the call and the reported value after it, so the difference is exact."""
        reading, self._reading = self._reading, 0.0
        return reading

    def track(self, index: int = 0) -> dict[str, Any] | None:
        return {"samples": self._reply["samples"], "number": 1} if self._reply["samples"] else None

    def teardown(self, index: int = 0) -> None:
        """Replace the profile that asv took of this class by one of the user's method."""
        path = runner_internals.profile_path()
        if path and self._reply.get("samples"):
            ask(action="profile", name=self._name, index=self._index, path=path, **interpreter())


def _without_source(function: Any) -> Any:
    def call(*args: Any) -> Any:
        return function(*args)

    call.pretty_source = ""  # type: ignore[attr-defined]
    return call


class OnDemand(type):
    """Builds only the benchmark that is asked for, so a series costs the same in a suite of any size."""

    def __getattr__(cls, attribute: str) -> Any:
        name = f"translated.{cls.__name__}.{attribute}"
        if name not in PARAM_COUNTS:
            raise AttributeError(attribute)
        replay, count = Replay(name, cls), PARAM_COUNTS[name]
        function = _without_source(replay.time if attribute.startswith("time_") else replay.track)
        vars(function).update(
            setup=_without_source(replay.setup), teardown=replay.teardown, timer=replay.timer
        )
        vars(function).update(
            params=[list(range(count))] if count else [], number=1, warmup_time=0, version=""
        )
        setattr(cls, attribute, staticmethod(function))
        return function


def _declare(definition: dict[str, Any]) -> Any:
    function = _without_source(None)
    vars(function).update({key: value for key, value in definition.items() if key not in ("name", "code")})
    function.params = [[Label(label) for label in axis] for axis in definition["params"]]
    function.pretty_source = definition["code"]
    return staticmethod(function)


def install(module: dict[str, Any]) -> None:
    if problem := runner_internals.installed_version_problem():
        fail(problem)
    mode = sys.argv[1] if len(sys.argv) > 1 else ""
    if mode in ("discover", "check"):
        for definition in ask(action="discover", **interpreter())["definitions"]:
            _, owner, attribute = definition["name"].split(".")
            setattr(module.setdefault(owner, type(owner, (), {})), attribute, _declare(definition))
        return

    def on_demand(owner: str) -> type:
        if owner.startswith("_") or owner not in owners:
            raise AttributeError(owner)
        return OnDemand(owner, (), {})

    PARAM_COUNTS.update(ask(action="counts")["counts"])
    owners = {name.split(".")[1] for name in PARAM_COUNTS}
    module["__getattr__"] = on_demand
    if mode == "run_server":
        # asv's fork server outlives a killed asv.
        _sibling("processes").die_with_parent()
        # The first benchmark with params compiles a regex, which every fork would otherwise do again.
        TrackBenchmark("warm_up", _without_source(None), [SimpleNamespace(params=[0])])
