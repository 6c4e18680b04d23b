"""A worker measures what a local run would."""

import json
import shutil

from asv_adapter import api
from tests.clusters import cluster
from tests.suites import calls, history

VARIABLES = """
import json, demo

class Demo(asv_adapter.Benchmark):
    def benchmark_cost(self):
        log(json.dumps(dict(os.environ)))
        self.report_benchmark(wall_time=demo.COST * 1e-9)
"""
# Set by tests/clusters.py, or different because the worker has its own copy of the project.
PLACES = {"XDG_CACHE_HOME", "UV_CACHE_DIR", "PATH", "PWD", "VIRTUAL_ENV"}


def test_a_sha256_repository_and_the_users_own_variables(project):
    shutil.rmtree(project.root / ".git")
    project.git("init", "-q", "-b", "main", "--object-format=sha256")
    project.git("config", "user.name", "Test")
    project.git("config", "user.email", "test@example.invalid")
    for name in ("OPENBLAS_NUM_THREADS", "MALLOC_TRIM_THRESHOLD_"):
        project.environ.pop(name, None)
    # Dask would choose 1 as well, and replaces any seed.
    project.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="3", PYTHONHASHSEED="7")
    (commit,) = history(project, [2], VARIABLES)
    project.adapter("run", "--samples", "1")
    with cluster(project, ["far"]) as (address, _):
        project.adapter("run", "HASHFILE:-", "--samples", "1", "--scheduler", address, input=commit)
    local, remote = (
        {name: value for name, value in json.loads(line).items() if name not in PLACES and name[:4] != "ASV_"}
        for line in calls(project)
    )
    # Only names are shown, as the values may be secret.
    assert {name for name, _ in local.items() ^ remote.items()} == set()
    (result,) = (found for found in api.read_results(project.results_dir) if found.origin.machine == "far")
    assert (len(result.origin.commit), [m.value for m in result.measurements]) == (64, [2e-9])
