"""All the code that is measured comes from the commit."""

import shutil

import pytest

from asv_adapter.builds.locating import PackageLocator, Wanted
from asv_adapter.errors import BuildError
from tests.builds.installs import Installs, write_wheel
from tests.builds.sweeps import package, with_hooks
from tests.projects import PYPROJECT, Project
from tests.suites import COSTS, calls, start, suite

HATCH = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "demo"
version = "1"
dependencies = ["core @ {root:uri}/libs/core"]
[tool.hatch.metadata]
allow-direct-references = true
"""
WORKSPACE = '[tool.uv.workspace]\nmembers = ["libs/*"]\n[tool.uv.sources]\n'
USING_CORE = "from core import COST"


def core(cost):
    return package("core", f"COST = {cost}", folder="libs/core/")


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": HATCH, "demo/__init__.py": USING_CORE},
        package(code=USING_CORE, requires=["core"], more=WORKSPACE + "core = {workspace = true}"),
        with_hooks("import core; cost(core.COST)", ["core @ file:libs/core"]),
    ],
    ids=["path", "workspace", "build requirement"],
)
def test_a_package_of_the_repository_is_rebuilt_at_each_commit(sweeps, project, files):
    commits = [project.commit(files | core(1)), project.commit(core(9))]
    project.write(core(5))
    sweeps.run("ALL")
    assert [sweeps.cost(commit) for commit in commits] == [1, 9]


def test_extras_markers_and_names_are_followed_through_the_repository(project, shared_env_dir, tmp_path):
    outside = write_wheel(tmp_path / "wheels", "outside", "3")
    write_wheel(project.root / "vendor", "vendored", "4")
    extras = f"""
        [project.optional-dependencies]
        fast = ["deep", "demo", "outside @ {outside.as_uri()}", "vendored"]
        unused = ["absent"]"""
    sources = 'core = {workspace = true}\ndeep = {path = "libs/deep"}'
    vendored = (project.root / "vendor/vendored-4-py3-none-any.whl").as_uri()
    requires = ["core[fast]", f"vendored @ {vendored}", "old @ file:gone ; python_version < '3'"]
    first = project.commit(
        package(requires=requires, more=WORKSPACE + sources)
        | package("core", more=extras, folder="libs/core/")
        | package("deep", "X = 1", folder="libs/deep/")
        | {"libs/unused/pyproject.toml": "[not valid"}
    )
    same, changed = project.commit({"README.md": "Words"}), project.commit({"libs/deep/deep/__init__.py": ""})
    shutil.rmtree(project.root / "vendor")
    installs = Installs(project, env_dir=str(shared_env_dir))
    digests = [installs.install(commit).digest for commit in (changed, same, first)]
    assert None is not digests[0] != digests[1] == digests[2]
    assert [installs.value(first, n) for n in ("deep.X", "outside.VERSION", "vendored.VERSION")] == list(
        "134"
    )
    assert {"demo", "core", "deep", "vendored"} <= installs.build.packages
    assert "outside" not in installs.build.packages
    assert installs.value(project.commit(package()), "deep.X").startswith("ModuleNotFoundError")
    members_only = project.commit({"pyproject.toml": WORKSPACE, **core(7)})
    assert installs.value(members_only, "core.COST") == "7"


@pytest.mark.parametrize(
    ("requirement", "found"),
    [
        ("core @ file://{checkout}/libs/a%20b", True),
        ("core[x]@file://localhost{tree}/libs/a%20b ; python_version > '3'", True),
        ("core @ git+file://{tree}#subdirectory=libs/a%20b", True),
        ("core @ file:///${{PROJECT_ROOT}}/libs/a%20b", True),
        ("core @ {{root:uri}}/libs/a%20b", True),
        ("core @ ./libs/a b", True),
        ("core @ libs/a b", True),
        ("./libs/a b", True),
        ("by_path", True),
        ("core @ git+file://{tree}@v1", False),
        ("core @ https://example.invalid/libs/core.zip", False),
        ("core @ file:///elsewhere", False),
        ("core>=1", False),
        ("sibling", False),
        ("not valid", False),
    ],
)
def test_which_requirements_are_in_the_repository(tmp_path, requirement, found):
    checkout = tmp_path / ".asv/env/name/project"
    (checkout / "libs/a b").mkdir(parents=True)
    (checkout / "pyproject.toml").write_text("""
        [tool.uv.sources]
        By-Path = [{path = "old", marker = "python_version < '3'"}, {path = "libs/a b"}]
        sibling = {path = "../../sibling"}""")
    wanted = Wanted.parse(requirement.format(checkout=checkout, tree=tmp_path))
    locator = PackageLocator(checkout, tmp_path, "3.12.1")
    assert locator.locate(wanted, checkout) == (checkout / "libs/a b" if found else None)
    with pytest.raises(BuildError, match="requires libs/gone, and lacks it"):
        locator.locate(Wanted.parse("gone @ file:libs/gone"), checkout)


def test_a_uv_source_that_the_commit_lacks_comes_from_the_index(tmp_path):
    checkout = tmp_path / "env/project"
    checkout.mkdir(parents=True)
    (tmp_path / "vendor/six").mkdir(parents=True)
    (checkout / "pyproject.toml").write_text('[tool.uv.sources]\nsix = {path = "vendor/six"}')
    assert PackageLocator(checkout, tmp_path, "3.12.1").locate(Wanted.parse("six"), checkout) is None


def test_a_src_folder_without_packaging_metadata(sweeps, project, shared_env_dir):
    commits = [project.commit({"src/demo/__init__.py": f"COST = {cost}"}) for cost in (1, 9)]
    sweeps.run("ALL")
    assert [sweeps.cost(commit) for commit in commits] == [1, 9]
    project.git("add", "--force", "benchmarks")
    build = Installs(project, env_dir=str(shared_env_dir)).install(project.commit({"src/single.py": ""}))
    assert {"demo", "single"} <= build.packages
    assert "benchmarks" not in build.packages


def test_asv_pythonpath_comes_first_in_an_existing_environment(sweeps, project, tmp_path):
    project.commit({"../old/demo.py": "COST = 1", "../new/demo.py": "COST = 9"})
    paths = {"PYTHONPATH": str(tmp_path / "old"), "ASV_PYTHONPATH": str(tmp_path / "new")}
    assert sweeps.measure("--python=same", **paths) == 9


def test_asv_pythonpath_comes_first_under_stock_asv_too(tmp_path):
    project = Project(tmp_path)
    project.write({"../old/demo.py": "COST = 1", "../new/demo.py": "COST = 9"})
    start(project, {"perf/a_benchmark.py": suite(COSTS), "pyproject.toml": PYPROJECT})
    project.environ |= {"PYTHONPATH": str(tmp_path / "old"), "ASV_PYTHONPATH": str(tmp_path / "new")}
    project.asv("run", "--python=same", "--quick", "--set-commit-hash", project.git("rev-parse", "HEAD"))
    assert calls(project) == ["cost 9"]


def test_a_broken_pyproject_does_not_stop_an_existing_environment(project):
    start(project, {"perf/a_benchmark.py": suite(COSTS), "demo.py": "COST = 4", "pyproject.toml": PYPROJECT})
    project.write({"pyproject.toml": "[broken"})
    project.environ["ASV_PYTHONPATH"] = str(project.root)
    project.adapter("run", "--python=same", "--samples", "1", "--force")
    assert calls(project) == ["cost 4"]
