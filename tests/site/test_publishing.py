"""`asv-adapter publish`, on results as stock asv writes them."""

import errno
import json
import re
import resource
import shutil
import signal
import socket
import subprocess
import urllib.request
from pathlib import Path

import pytest

from asv_adapter.errors import UserError
from asv_adapter.formats.entries import parse_binary
from asv_adapter.project.project import PLUGIN
from asv_adapter.project.project import Project as AdapterProject
from asv_adapter.site import publish as publishing
from tests.projects import BIN

NAME = "suite.time_it"


class History:
    def __init__(self, project):
        self.project, self.site = project, project.root / ".asv" / "html"
        config = {"version": 1, "project": "demo", "repo": ".", "branches": ["main"], "plugins": [PLUGIN]}
        config |= {
            "results_dir": ".asv/results",
            "html_dir": ".asv/html",
            "env_dir": ".asv/env",
            "adapter": {},
        }
        project.commit({"asv.conf.json": json.dumps(config), ".gitignore": ".asv\n"})
        project.write({".asv/results/box/machine.json": '{"version": 1, "machine": "box"}'})
        self.define(NAME)

    def define(self, name):
        self.name = name
        definition = {"name": name, "type": "time", "unit": "seconds", "version": "now"}
        listed = {"version": 2, name: {**definition, "params": [], "param_names": []}}
        self.project.write({".asv/results/benchmarks.json": json.dumps(listed)})

    def add(self, *values, version="now"):
        return [self.store(self.project.commit(message=str(value)), value, version) for value in values]

    def store(self, commit, value, version="now"):
        result = {"version": 2, "commit_hash": commit, "date": 1_700_000_000_000, "env_name": "env"}
        result |= {"params": {"machine": "box"}, "python": "3.11", "requirements": {}}
        result |= {"result_columns": ["result", "params", "version"]}
        result["results"] = {self.name: [[value], [], version]}
        self.project.write({f".asv/results/box/{commit[:8]}-env.json": json.dumps(result)})
        return commit

    def plotted(self):
        (graph,) = self.site.glob(f"graphs/branch-*/*/{NAME}.json")
        return [value for _, value in json.loads(graph.read_text())]

    def regressions(self):
        return [found[0] for found in json.loads((self.site / "regressions.json").read_text())["regressions"]]


@pytest.fixture
def history(project, monkeypatch):
    monkeypatch.chdir(project.root)
    return History(project)


def publish():
    return publishing.publish(AdapterProject.load())


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_site_is_the_one_that_stock_asv_builds(history):
    commits = history.add(1, 1, 1, 2, 2, 2)
    history.project.asv("publish")
    stock = contents(history.site)
    done = history.project.adapter("publish")
    assert (done.stdout, done.stderr) == (f"{history.site}\n", "")
    ours = contents(history.site)
    assert ours.keys() == stock.keys()
    assert {str(path) for path in ours if ours[path] != stock[path]} <= {"info.json", "regressions.xml"}
    assert history.regressions() == [NAME]
    (entry,) = parse_binary(ours[Path(f"downloads/{commits[3][:8]}-box-env.pb")])
    assert (entry.name, entry.wall_time) == (NAME, 2)
    assert not list(history.site.parent.glob(".html*"))


def test_values_that_bring_asv_down_become_gaps(history):
    history.add(1, float("inf"), 1, -float("inf"), 1e308, "text", [1], None, 1)
    stored = contents(history.project.results_dir / "box")

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))

    done = history.project.adapter("publish", preexec_fn=limit_memory)
    assert history.plotted() == [1, None, 1, None, None, None, None, None, 1]
    assert f"1 benchmark ({NAME}) are infinite or not numbers" in done.stderr
    assert contents(history.project.results_dir / "box") == stored


def test_what_the_site_leaves_out_is_named(history):
    history.add(7, version="before")
    history.add(1)
    history.project.git("switch", "-qc", "topic")
    aside, tagged = history.add(8, 2)
    history.project.git("tag", "-am", "v1", "v1")
    history.project.git("switch", "-q", "main")
    history.project.git("merge", "-q", "--no-ff", "-m", "Merge", "topic")
    history.store("f" * 40, 9)
    history.project.write({".asv/results/box/broken.json": "{,}"})
    messages = "\n".join(publish())
    assert history.plotted() == [1, 2]
    assert f"1 commit ({aside[:8]}) are left out: they are off the first-parent line of main" in messages
    assert "1 commit (ffffffff) are left out: they are not in this repository. Run `git fetch`" in messages
    assert f"Some results of 1 benchmark ({NAME}) are left out" in messages
    assert "broken.json" in messages
    assert tagged[:8] not in messages


def test_a_shallow_checkout_of_a_pull_request(history, tmp_path):
    history.add(1, 2, 3, 4, 5, 6)
    history.project.git("branch", "pull")
    clone = tmp_path / "clone"
    history.project.git("clone", "-q", "--depth=2", "-b", "pull", history.project.root.as_uri(), clone)
    shutil.copytree(history.project.results_dir, clone / ".asv" / "results")
    done = history.project.adapter("publish", cwd=clone)
    history.site = clone / ".asv" / "html"
    assert history.plotted() == [5, 6]
    assert re.search(r"4 commits \(.*, \.\.\.\) are left out.*git fetch --unshallow", done.stderr)
    assert "The branch main is not in this clone" in done.stderr


def test_a_failed_build_leaves_the_old_site(history):
    history.add(1)
    publish()
    before = contents(history.site)
    history.define("suite.time_" + "x" * 300)
    history.add(2)
    done = history.project.adapter("publish", code=2)
    assert "File name too long" in done.stderr
    assert "The old site is intact" in done.stderr
    assert "Traceback" not in done.stderr
    assert contents(history.site) == before
    assert not list(history.site.parent.glob(".html*"))


def test_a_failed_swap_puts_the_old_site_back(history, monkeypatch):
    history.add(1)
    publish()
    history.add(2)
    rename = Path.rename

    def refuse_the_draft(source, target):
        if source.name == ".html.new":
            raise OSError(errno.EIO, "Input/output error")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", refuse_the_draft)
    with pytest.raises(OSError, match="Input/output"):
        publish()
    assert history.plotted() == [1]


def test_the_users_additions_outlast_even_a_kill_in_mid_swap(history):
    history.add(1)
    publish()
    added = {".git/HEAD": "ref", "CNAME": "example.invalid"}
    history.project.write({f".asv/html/{name}": text for name, text in {**added, "graphs/stale": ""}.items()})
    history.site.rename(history.site.with_name(".html.old"))
    history.project.write({".asv/.html.new/half": ""})
    history.add(2)
    assert publish() == []
    assert history.plotted() == [1, 2]
    assert {name: (history.site / name).read_text() for name in added} == added
    assert not (history.site / "graphs" / "stale").exists()
    assert not (history.site / "half").exists()


@pytest.mark.parametrize(
    ("html_dir", "cause"),
    [
        (".", "which holds"),
        (".asv", "which holds"),
        ("docs", "not an asv site"),
        ("docs/a.md", "not an asv site"),
    ],
)
def test_a_folder_that_is_not_a_site_is_never_replaced(history, html_dir, cause):
    history.add(1)
    history.project.write({"docs/a.md": "Mine"})
    history.project.configure(html_dir=html_dir)
    before = contents(history.project.root)
    with pytest.raises(UserError, match=cause):
        publish()
    assert contents(history.project.root) == before


def test_nothing_to_show_is_an_error(history):
    with pytest.raises(UserError, match="There are no results"):
        publish()
    history.store("f" * 40, 1)
    with pytest.raises(UserError, match=r"can be shown.*not in this repository"):
        publish()
    assert not history.site.exists()


@pytest.mark.parametrize("direction", ["higher", "unknown"])
def test_a_hand_written_rise_that_is_not_bad_is_no_regression(history, direction):
    history.add(1, 1, 1, 2, 2, 2)
    history.project.configure(
        {"overrides": [{"match": "time_it", "quantity": "wall_time", "direction": direction}]}
    )
    publish()
    assert history.plotted() == [1, 1, 1, 2, 2, 2]
    assert history.regressions() == []


def test_hand_written_markup_stays_text(history):
    history.add(1)
    path = history.project.results_dir / "benchmarks.json"
    listed = json.loads(path.read_text())
    listed[NAME] |= {
        "pretty_name": "<b>",
        "unit": "<i>",
        "code": "a<b",
        "param_names": ["<u>"],
        "params": [["1"]],
    }
    path.write_text(json.dumps(listed))
    publish()
    index = (history.site / "index.json").read_text()
    assert index.count("<") == index.count("<\\u2060") == 4
    assert json.loads(path.read_text()) == listed


def test_real_results_are_all_offered_for_download(history, shared_data):
    (source,) = (path.parent for path in (shared_data / "asv" / "django").rglob("benchmarks.json"))
    shutil.rmtree(history.project.results_dir)
    shutil.copytree(source, history.project.results_dir, copy_function=shutil.copyfile)
    files = [path for path in history.project.results_dir.glob("*/*.json") if path.name != "machine.json"]
    for path in files:
        path.parent.chmod(0o755)
        commit = history.project.commit()
        path.write_text(json.dumps({**json.loads(path.read_text()), "commit_hash": commit}))
        path.rename(path.with_name(commit[:8] + path.name[8:]))
    history.project.results_dir.chmod(0o755)
    publish()
    downloads = [parse_binary(path.read_bytes()) for path in history.site.glob("downloads/*.pb")]
    assert len(downloads) == len(files) == 10
    assert all(downloads)


def test_serving(history):
    history.add(1)
    argv = [BIN / "asv-adapter", "publish", "--serve", "--port", "0"]
    with subprocess.Popen(argv, env=history.project.environ, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            port = int(re.fullmatch(r"http://127\.0\.0\.1:(\d+)/", url)[1])
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(url + "index.json") as response:
                assert NAME in json.load(response)["benchmarks"]
            sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
            listening = [row[1] for row in sockets if row[1].endswith(f":{port:04X}") and row[3] == "0A"]
            assert listening == [f"0100007F:{port:04X}"]
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0


def test_a_port_in_use(history):
    history.add(1)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = history.project.adapter("publish", "--serve", "--port", taken.getsockname()[1], code=2)
    assert "Choose another with --port" in done.stderr
    assert history.plotted() == [1]
