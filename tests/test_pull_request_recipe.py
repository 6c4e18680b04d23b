"""The GitHub Actions workflow of docs/bisection.md, step by step as a runner would take it."""

import re
from pathlib import Path

import yaml

from tests.projects import BIN, PYPROJECT
from tests.pythons import find_python
from tests.suites import COSTS, calls, start, suite

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/bisection.md").read_text()


def test_the_recipe_works_as_printed(project, tmp_path):
    body = COSTS.replace('f"cost {demo.COST}"', "sys.version_info[:2]")
    files = {"pyproject.toml": PYPROJECT, "demo.py": "COST = 1", "perf/a_benchmark.py": suite(body)}
    start(project, files, python="3.9")
    # uv stands in for pip, which would take a minute.
    (folder,) = re.findall(r"`pip wheel --no-deps --wheel-dir (\S+) CLONE`", PAGE)
    project.run(BIN / "uv", "build", "--wheel", "--out-dir", folder, ROOT)
    (project.root / folder / ".gitignore").unlink(missing_ok=True)
    host, summary, output, checkout = (tmp_path / name for name in ("host", "summary", "output", "checkout"))
    context = {
        "github.event.pull_request.base.sha": project.commit(),
        "github.event.pull_request.head.sha": project.commit({"demo.py": "COST = 0.5"}),
    }
    project.git("clone", ".", checkout)
    project.git("-C", checkout, "checkout", "--detach")

    def filled(text):
        return re.sub(r"\$\{\{ (\S+) }}", lambda match: context[match[1]], text)

    path = "/usr/bin:/bin"
    (job,) = yaml.safe_load(re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1])["jobs"].values()
    for step in job["steps"]:
        if step.get("uses", "").startswith("actions/setup-python"):
            python = find_python(filled(step["with"]["python-version"]))
            if not host.exists():
                project.run(BIN / "uv", "venv", "--python", python, host)
                python = host / "bin/python"
            path = f"{python.parent}:{path}"
        elif "run" in step:
            variables = {name: filled(value) for name, value in step.get("env", {}).items()}
            variables |= {"PATH": path, "GITHUB_STEP_SUMMARY": str(summary), "GITHUB_OUTPUT": str(output)}
            output.write_text("")
            script = f'pip() {{ "{BIN}/uv" pip "$@" --python python; }}\n{step["run"]}'
            project.run("bash", "-ec", script, cwd=checkout, env=project.environ | variables)
            for name, _, value in (line.partition("=") for line in output.read_text().splitlines()):
                context[f"steps.{step['id']}.outputs.{name}"] = value
    assert re.search(r"better.*`Demo.benchmark_cost`", summary.read_text())
    assert set(calls(project)) == {"(3, 9)"}
