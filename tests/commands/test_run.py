"""What `run` says when it has nothing to measure, and which commit an existing environment stands for."""

import sys

from tests.suites import calls, start, suite, values

BODY = """
class A(asv_adapter.Benchmark):
    def benchmark_x(self): log("x"); self.report_benchmark(wall_time=1e-9)
"""


def test_an_import_error_is_not_taken_for_an_empty_selection(project):
    start(project, {"a_benchmark.py": suite("import not_there\n" + BODY)})
    shown = project.adapter("run", "-b", "benchmark_x", code=3).stderr
    assert "No module named 'not_there'" in shown and "selects nothing" not in shown


def test_a_dry_run_refuses_a_selection_that_it_knows_to_be_empty(project):
    start(project, {"a_benchmark.py": suite(BODY)}).adapter("run", "--samples", "1")
    assert "selects nothing" in project.adapter("run", "-b", "nosuchname", "--dry-run", code=2).stderr
    project.adapter("run", "-b", "benchmark_x", "--dry-run")
    for shard in ("1/2", "2/2"):
        project.adapter("run", "-b", "benchmark_x", "--dry-run", "--shard", shard)


def test_set_commit_hash_names_the_commit_of_an_existing_environment(project):
    start(project, {"a_benchmark.py": suite(BODY), "code.py": ""})
    old = project.git("rev-parse", "HEAD")
    project.commit()
    project.write({"code.py": "EDITED = True"})
    for _ in range(2):
        project.adapter("run", "--set-commit-hash", "HEAD~1", "--samples", "1")
    assert (values(project, old), values(project), calls(project)) == ({"A.benchmark_x": 1e-9}, {}, ["x"])
    for wrong in (
        ["HEAD~1..HEAD"],
        ["-E", "virtualenv:{}.{}".format(*sys.version_info)],
        ["--scheduler", "unused"],
    ):
        assert "--set-commit-hash" in project.adapter("run", "--set-commit-hash", old, *wrong, code=2).stderr
    project.adapter("run", "--set-commit-hash", "nosuchcommit", code=2)
