"""The installed package, on each Python and at both ends of the asv range that it declares."""

import re
from pathlib import Path

import pytest

from asv_adapter import api
from tests.projects import BIN, PYPROJECT
from tests.pythons import find_python
from tests.suites import COSTS, suite

ROOT = Path(__file__).parents[1]
OLDEST_ASV = re.search(r'"asv>=([\d.]+)', (ROOT / "pyproject.toml").read_text())[1]


@pytest.mark.parametrize(
    ("python", "asv", "origin"), [("3.12", f"asv=={OLDEST_ASV}", "wheel"), ("3.13", "asv", "git")]
)
def test_from_install_to_export(project, tmp_path, python, asv, origin):
    package = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        project.run(BIN / "uv", "build", "--wheel", "--out-dir", tmp_path / "dist", ROOT)
        (package,) = (tmp_path / "dist").glob("*.whl")
    project.run(BIN / "uv", "venv", "--python", find_python(python), tmp_path / "host")
    project.run(BIN / "uv", "pip", "install", "--python", tmp_path / "host", package, asv)
    project.environ.update(PATH=f"{tmp_path}/host/bin:/usr/bin:/bin", CALLS="/dev/null")
    project.write({"pyproject.toml": PYPROJECT, "perf/a_benchmark.py": suite(COSTS)})
    for cost in (1, 2, 3, 4):
        project.commit({"demo/__init__.py": f"COST = {cost}"})
    script = """
        asv-adapter init perf/*_benchmark.py
        asv run HEAD~3..HEAD
        asv continuous --quick HEAD HEAD~1
        asv-adapter run HEAD~3
        asv publish
        asv-adapter export HEAD --format pb -o out.pb
        asv-adapter compare HEAD~1 HEAD~2 --format html
        asv-adapter profile -b cost
    """
    project.run("bash", "-ec", script)
    assert [entry[:4] for entry in api.read_entries(project.root / "out.pb")] == [
        ("Demo.benchmark_cost", 7, 0, 4e-9)
    ]
    assert len(list(api.read_results(project.results_dir))) == 4
    assert (project.root / ".asv/html/index.json").is_file()
