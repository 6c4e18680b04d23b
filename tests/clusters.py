"""A real Dask scheduler and workers on loopback, started by Dask's own commands."""

import contextlib
import json
import os
import signal
import subprocess

from tests.projects import BIN
from tests.suites import eventually


@contextlib.contextmanager
def cluster(project, hosts, pool=""):
    """Yields the address, and each worker's process: a nanny, as `dask worker` starts by default."""
    folder = project.root.parent / f"cluster-{len(list(project.root.parent.iterdir()))}"
    folder.mkdir()
    processes = []

    def start(*argv, **variables):
        environ = {**project.environ, **variables}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        argv = [
            BIN / "dask",
            *argv,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        processes.append(subprocess.Popen(argv, cwd=folder, env=environ, start_new_session=True, **quiet))

    try:
        start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        path = folder / "scheduler.json"
        eventually(lambda: path.exists() and path.read_text().rstrip().endswith("}"))
        address = json.loads(path.read_text())["address"]
        for host in hosts:
            # Each host has a cache of its own; uv's stays shared, to spare the downloads.
            caches = {
                "XDG_CACHE_HOME": str(folder / host),
                "UV_CACHE_DIR": f"{project.environ['XDG_CACHE_HOME']}/uv",
            }
            start(
                "worker", address, "--nthreads", "2", ASV_ADAPTER_HOST=host, ASV_ADAPTER_POOL=pool, **caches
            )
        waiting = f"import distributed; distributed.Client({address!r}).wait_for_workers({len(hosts)}, 120)"
        project.run(BIN / "python", "-c", waiting)
        yield address, processes[1:]
    finally:
        for process in processes:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
