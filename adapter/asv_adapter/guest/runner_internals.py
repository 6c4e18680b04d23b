"""Every private name of asv_runner that we use. tests/asv_compat/test_internals.py checks each.

bridge.py loads this file by its path, so it has no relative imports. The private imports are inside the
functions, so that an unsupported asv_runner gets as far as `version_problem`.
"""

from __future__ import annotations

import json
import sys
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
    """Let the folder be imported as a package. Call this once, before forking for each benchmark."""
    # Imported now, or every fork would import them again.
    import asv_runner.run
    import asv_runner.setup_cache  # noqa: F401
    from asv_runner._aux import update_sys_path

    update_sys_path(benchmark_dir)


def run_setup_cache(benchmark_dir: str, address: str) -> None:
    """Leave the result of the benchmark's `setup_cache` in the working folder."""
    from asv_runner.setup_cache import _setup_cache

    _setup_cache((benchmark_dir, address, "{}"))


def load_setup_cache() -> Any:
    """What `run_setup_cache` left."""
    import pickle

    with open("cache.pickle", "rb") as file:
        return pickle.load(file)


def run_benchmark(benchmark_dir: str, address: str, attributes: dict[str, Any], result_path: str) -> None:
    """Set up, measure and tear down, as asv does. The result is written as JSON."""
    from asv_runner.run import _run

    _run((benchmark_dir, address, json.dumps(attributes), "None", result_path))  # "None": take no profile.


def call_arguments(benchmark: Any) -> tuple[Any, ...]:
    """What the benchmark's function is called with: the cache, if any, and then the params."""
    return tuple(benchmark._build_params())


def profile_path() -> str | None:
    """Where asv_runner writes the running benchmark's profile. It keeps that in a local variable only."""
    frame: Any = sys._getframe()
    while frame and frame.f_globals.get("__name__") != "asv_runner.run":
        frame = frame.f_back
    return frame.f_locals.get("profile_path") if frame else None
