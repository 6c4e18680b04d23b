"""The environment variables that the user started a worker with, without those that Dask added."""

import multiprocessing
import os

# Dask's config does not list this one. The nanny sets it even over the user's own value.
HASH_SEED = {"PYTHONHASHSEED": "6640"}
# How Dask's processes know their parent, in older and newer releases.
PARENT_MARKS = ("DASK_PARENT", "__DASK_PARENT_PID")


def without_dasks() -> dict[str, str]:
    """Dask's nanny limits threads and tunes malloc for its worker, and a benchmark must not inherit that."""
    import dask.config
    import psutil

    defaults = dask.config.merge(*dask.config.defaults)["distributed"]["nanny"]["pre-spawn-environ"]
    # The user may have chosen the very value that Dask would. The nanny has changed its own os.environ
    # too, but the system still knows what it was started with. Under --no-nanny there is only this process.
    nanny = multiprocessing.parent_process()
    at_start = psutil.Process(nanny.pid if nanny else None).environ()
    environ = {name: value for name, value in os.environ.items() if name not in PARENT_MARKS}
    for name, value in (defaults | HASH_SEED).items():
        if name in at_start:
            environ[name] = at_start[name]
        elif environ.get(name) == str(value):
            del environ[name]
    return environ
