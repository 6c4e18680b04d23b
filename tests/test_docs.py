"""The examples of the README and of the pages on suites, history, configuration and machines."""

import re
import shutil
from pathlib import Path

import json5
import pytest

from asv_adapter import api
from asv_adapter.project import settings
from tests.clusters import cluster
from tests.projects import PYPROJECT, Project

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
LIBRARY = "import time\ndef tokenize(): time.sleep({})\ndef parse(): tokenize()  # {}"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("docs"))
    (suite,) = blocks("README.md", "python")
    project.write({"pyproject.toml": PYPROJECT.replace("demo", "mylib"), "perf/parse_benchmark.py": suite})
    delays = enumerate([0.001, 0.001, 0.03, 0.03])
    project.commits = [project.commit({"mylib.py": LIBRARY.format(delay, n)}) for n, delay in delays]
    project.printed = project.run("bash", "-ec", blocks("README.md", "sh")[0]).stdout
    return project


def test_the_readme_leads_to_the_commit_its_cause_and_an_export(example):
    assert example.commits[2][:10] in example.printed
    assert "tokenize" in example.printed
    (entry,) = api.read_entries(example.root / "out.pb")
    assert (entry.name, entry.iters) == ("Parsing.benchmark_parse", 5)
    assert (example.root / ".asv/html/index.html").is_file()


def test_history_and_shards(example):
    example.run("bash", "-ec", blocks("docs/history.md", "sh")[0])
    sharding, merging = blocks("docs/many-machines.md", "sh")[:2]
    for number, line in enumerate(sharding.splitlines(), 1):
        shutil.rmtree(example.results_dir, ignore_errors=True)
        example.run("bash", "-ec", line)
        shutil.copytree(example.results_dir, example.root / f"artifacts/shard-{number}")
    shutil.rmtree(example.results_dir)
    example.run("bash", "-ec", merging)
    assert {result.origin.commit for result in api.read_results(example.results_dir)} == set(
        example.commits[1:]
    )


@pytest.mark.needs("openssl")
def test_a_cluster_with_tls(example, monkeypatch):
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out ca.pem"
    example.run("bash", "-ec", f"{request}; cat key.pem ca.pem > host.pem")
    for name, value in re.findall(r"export (\w+)=(.*)", blocks("docs/many-machines.md", "sh")[-1]):
        monkeypatch.setitem(example.environ, name, value.replace("$PWD", str(example.root)))
    with cluster(example, ["secure"]) as (address, _):
        assert address.startswith("tls://127.0.0.1")
        example.adapter("run", "--scheduler", address, "--samples", "1")
    assert "secure" in {result.origin.machine for result in api.read_results(example.results_dir)}


def test_shell_completion(example):
    (line,) = blocks("docs/configuration.md", "sh")
    typed = "COMP_WORDS=(asv-adapter bi); COMP_CWORD=1"
    script = f"{line}{typed}; _asv_adapter_completion asv-adapter; echo $COMPREPLY"
    assert example.run("bash", "-c", script).stdout == "bisect\n"


def test_config_examples_are_valid_and_every_key_is_documented():
    sections = [block for page in PAGES for block in blocks(page, "json") if block.startswith('"adapter"')]
    parsed = [settings.parse(json5.loads(f"{{{section}}}")["adapter"], "docs") for section in sections]
    assert sum(len(found.suites) + len(found.overrides) for found in parsed) >= 9
    rows = set(re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/configuration.md").read_text(), re.MULTILINE))
    assert rows == {*settings.SECTION_KEYS, *settings.SUITE_KEYS, *settings.OVERRIDE_KEYS}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


@pytest.mark.needs("actionlint")
def test_the_pull_request_recipe_passes_actionlint(project):
    (workflow,) = blocks("docs/bisection.md", "yaml")
    assert project.run("actionlint", "-", input=workflow).stdout == ""
