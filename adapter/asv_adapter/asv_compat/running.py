"""Hand-written benchmarks, run by asv's own `run_benchmarks`.

asv decides the launch method, the rounds, the timeouts and when `setup_cache` runs. We only start the
processes that it asks for, and note each result before asv pools it. tests/asv_compat/test_running.py
compares the outcome with stock asv's, and so checks the private names and habits that this relies on.
"""

import copy
import errno
import itertools
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, Protocol

from asv import runner, util
from asv.benchmarks import Benchmarks
from asv.console import log
from asv.results import Results

from asv_adapter.errors import UserError
from asv_adapter.process.guarded import Guarded
from asv_adapter.records import Definition

SCRIPT: str = runner.BENCHMARK_RUN_SCRIPT
TIMED_OUT: int = util.TIMEOUT_RETCODE
LAUNCH_METHODS = (None, "auto", "spawn", "forkserver")


class Launcher(Protocol):
    """Starts asv's script. `args` are the script's own, and begin with its mode."""

    def run(self, args: Sequence[str], cwd: Path, timeout_s: float) -> tuple[str, int]:
        """Return its output and exit code, or TIMED_OUT once it has been silent for `timeout_s`."""

    def start(self, args: Sequence[str]) -> Guarded:
        """With all of its output on the pipe `stdout`."""


class Attempt(NamedTuple):
    """What one round gave for one combination of a benchmark's params."""

    address: str
    """As in `address_of`."""
    values: Sequence[Any]
    """The timings, or the one thing that it returned. Empty if it failed."""
    number: int
    """Calls in each timing, or 0."""
    output: str
    exit_code: int | None
    """None if unknown: of a benchmark's combinations, asv keeps the code of only the last that failed."""
    timeout_s: float
    lacks_cache: bool
    """Its `setup_cache` failed, so it was not started."""


class ServerError(Exception):
    """asv's fork server died."""


def address_of(definition: Definition, index: int) -> str:
    """What asv's script calls that combination of params."""
    return f"{definition['name']}-{index}" if definition["params"] else str(definition["name"])


def run_benchmarks(
    selected: Sequence[tuple[Definition, Sequence[int]]],
    folder: Path,
    launcher: Launcher,
    listener: Callable[[Sequence[Attempt]], None],
    *,
    default_timeout_s: float,
    launch_method: str | None,
    rounds: int | None = None,
) -> None:
    """Run those combinations of each benchmark. `listener` hears of each round of each as it ends.

    `rounds` acts as `asv run -a rounds=N`: it changes the number of processes, and not what one does.
    """
    if launch_method not in LAUNCH_METHODS:
        raise UserError(
            f'"launch_method" in asv.conf.json is {launch_method!r}. Choose "auto", "spawn" or "forkserver".'
        )
    definitions = [copy.deepcopy(definition) for definition, _ in selected]  # asv fills in the timeouts.
    benchmarks = Benchmarks(SimpleNamespace(benchmark_dir=str(folder)), definitions)
    benchmarks.benchmark_selection.update({d["name"]: list(indexes) for d, indexes in selected})
    env = _Environment(launcher, default_timeout_s)
    try:
        with log.set_level(logging.CRITICAL):
            runner.run_benchmarks(
                benchmarks,
                env,
                results=_ListenedResults(listener),
                extra_params={"rounds": rounds} if rounds else {},
                launch_method=launch_method,
            )
    except (util.UserError, RuntimeError, OSError) as error:
        if isinstance(error.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        if env.server is None or getattr(error, "errno", None) == errno.ENOSPC:
            raise
        if "Failed to start server" in str(error):
            raise UserError(
                "asv's fork server did not start. Its socket needs a short TMPDIR, such as /tmp. "
                'Set that, or "launch_method": "spawn" in asv.conf.json.'
            ) from None
        raise ServerError(str(error)) from error
    finally:
        if env.server:
            env.server.wait()


class _Server:
    """The fork server's Popen. asv polls it only to end it, or after the connection has broken.

    It would go on to kill the warden within 0.1 s, which may be before that has ended what is below it.
    """

    def __init__(self, guarded: Guarded) -> None:
        self._guarded, self.stdout = guarded, guarded.process.stdout

    def wait(self) -> Any:
        return self._guarded.end()

    def poll(self) -> Any:
        return self.wait()


class _Environment:
    """As much of an Environment as `run_benchmarks` uses. The launcher has the variables already."""

    name = ""
    env_vars: Mapping[str, str] = {}

    def __init__(self, launcher: Launcher, default_timeout_s: float) -> None:
        self._launcher = launcher
        self._default_benchmark_timeout = default_timeout_s
        self.server: _Server | None = None

    def run(self, args: Sequence[str], return_popen: bool = False, **options: Any) -> Any:
        if return_popen:
            self.server = _Server(self._launcher.start(args[1:]))
            return self.server
        output, code = self._launcher.run(args[1:], Path(options["cwd"]), options["timeout"])
        return output, "", code


class _ListenedResults(Results):  # type: ignore[misc]
    def __init__(self, listener: Callable[[Sequence[Attempt]], None]) -> None:
        super().__init__({}, {}, None, None, None, None, {})
        self._listener = listener

    def add_result(self, benchmark: Definition, result: Any, **options: Any) -> None:
        self._listener(_attempts(benchmark, result, options["selected_idx"]))
        super().add_result(benchmark, result, **options)


def _attempts(definition: Definition, result: Any, indexes: Sequence[int]) -> list[Attempt]:
    combinations = list(itertools.product(*definition["params"]))
    last_failed = max((index for index in indexes if result.result[index] is None), default=None)
    attempts = []
    for index in indexes:
        value, samples = result.result[index], result.samples[index]
        output = _output_of(combinations[index], result.stderr)
        code: int | None
        if value is not None:
            code = 0
        elif "asv: benchmark timed out (timeout " in output:
            code = TIMED_OUT
        else:
            code = result.errcode if index == last_failed else None
        attempts.append(
            Attempt(
                address_of(definition, index),
                [] if value is None else [value] if samples is None else samples,
                result.number[index] or 0,
                output,
                code,
                definition["timeout"],
                result.stderr.startswith("asv: setup_cache failed"),
            )
        )
    return attempts


def _output_of(combination: Sequence[str], joined: str) -> str:
    """asv joins the output of a benchmark's combinations, each under a heading."""
    heading = "For parameters: "
    if not combination or not joined.startswith(heading):
        return joined
    return joined.partition(f"{heading}{', '.join(combination)}\n")[2].partition(f"\n\n{heading}")[0]
