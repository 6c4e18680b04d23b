"""Every private name of asv_runner that we use. tests/asv_compat/test_internals.py checks each.

bridge.py loads this file by its path, so it has no relative imports. The private imports are inside the
functions, so that an unsupported asv_runner gets as far as `version_problem`.
"""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Callable
from typing import Any

SUPPORTED = ">=0.3,<0.4"
"""The releases that have these names. pyproject.toml has the same bound."""


def version_problem(version: str) -> str | None:
    """Why that release of asv_runner will not do, if it is outside SUPPORTED."""
    if version.split(".")[:2] == ["0", "3"]:
        return None
    return f"asv-adapter needs asv_runner{SUPPORTED}, and the environment has asv_runner {version}."


def installed_version_problem() -> str | None:
    """The same for the asv_runner of this process, with the remedy."""
    import asv_runner

    problem = version_problem(getattr(asv_runner, "__version__", "of an unknown version"))
    return problem and (
        f'{problem} Set "pip+asv_runner": "0.3.*" in the matrix of asv.conf.json, and delete env_dir. '
        f"In an existing environment, run `pip install 'asv_runner{SUPPORTED}'`."
    )


def prepare(benchmark_dir: str) -> None:
    """Let the folder be imported as a package."""
    from asv_runner._aux import update_sys_path

    update_sys_path(benchmark_dir)


def load_setup_cache() -> Any:
    """What asv's `setup_cache` process left in the working folder."""
    import pickle

    with open("cache.pickle", "rb") as file:
        return pickle.load(file)


def follow_server_forks(
    begin: Callable[[str], object], end: Callable[[BaseException | None], object]
) -> None:
    """In each fork that asv's server makes, call `begin` with the benchmark's address, and `end` at last.

    The server has no hook for this. Its child prints any exception and leaves through `os._exit`, so
    those two functions of the standard library are wrapped there.
    """

    def is_server(frame: Any) -> bool:
        return frame is not None and frame.f_globals.get("__name__") == "asv_runner.server"

    def in_child() -> None:
        caller: Any = sys._getframe().f_back
        if not is_server(caller):
            return
        print_exc, leave = traceback.print_exc, os._exit
        error = None

        def noting_print_exc(*args: Any, **kwargs: Any) -> None:
            nonlocal error
            if is_server(sys._getframe().f_back):
                error = sys.exc_info()[1]
            print_exc(*args, **kwargs)

        def reporting_exit(status: int) -> Any:
            try:
                if is_server(sys._getframe().f_back):
                    end(error)
            finally:
                leave(status)

        traceback.print_exc, os._exit = noting_print_exc, reporting_exit
        begin(caller.f_locals["benchmark_id"])

    os.register_at_fork(after_in_child=in_child)


def call_arguments(benchmark: Any) -> tuple[Any, ...]:
    """What the benchmark's function is called with: the cache, if any, and then the params."""
    return tuple(benchmark._build_params())


def profile_path() -> str | None:
    """Where asv_runner writes the running benchmark's profile. It keeps that in a local variable only."""
    frame: Any = sys._getframe()
    while frame and frame.f_globals.get("__name__") != "asv_runner.run":
        frame = frame.f_back
    return frame.f_locals.get("profile_path") if frame else None
