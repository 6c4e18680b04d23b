"""`init` and `list`, and what bad input gets."""

import json

import json5
import pytest
from hypothesis import given
from hypothesis import strategies as st

from asv_adapter.onboarding.config_text import ConfigText
from tests.suites import calls, start, suite, values

SUITE = suite(
    """
    log("imported")

    class Demo(asv_adapter.Benchmark):
        def benchmark_a(self): self.report_benchmark(name="named", wall_time=1e-9, throughput=5)
        def benchmark_b(self): pass
    """
)
EXISTING = """\ufeff{
    // The version of the format.
    "version": 1, "project": "demo", "repo": ".", "branches": ["main"],
    "environment_type": "existing", "pythons": ["same"],
    /* "plugins": ["off"], */
    "plugins": [
        // none yet
    ],
    "results_dir": ".asv/results" // last
    // "html_dir": "html",
}
""".replace("\n", "\r\n")


def test_init_executes_nothing_and_names_what_the_suites_need(project):
    start(project, {"benchmarks/a_benchmark.py": "import numpy, elsewhere\n" + SUITE}, python=None)
    config = json.loads((project.root / "asv.conf.json").read_text())
    assert (config["matrix"], config["benchmark_dir"], config["branches"]) == (
        {"req": {"numpy": ""}},
        "asv_benchmarks",
        ["main"],
    )
    assert (
        "a_benchmark.Demo.benchmark_b\n    not run yet"
        in project.adapter("list", cwd=project.root / "benchmarks").stdout
    )
    assert calls(project) == []


def test_init_amends_a_project_and_keeps_its_comments_benchmarks_and_results(project):
    project.environ["CALLS"] = "/dev/null"
    project.commit(
        {"benchmarks/__init__.py": "", "benchmarks/own.py": "def track_own(): return 3", "perf/a.py": SUITE}
    )
    config = project.root / "asv.conf.json"
    config.write_bytes(EXISTING.encode())
    project.asv("machine", "--yes")
    project.asv("run", "--set-commit-hash", "HEAD")
    project.adapter("init", "perf/*.py")
    amended = config.read_bytes()
    project.adapter("init", "perf/a.py")
    assert config.read_bytes() == amended
    assert amended.count(b"\n") == amended.count(b"\r\n")
    for comment in (
        "// The version",
        '/* "plugins": ["off"], */',
        "// none yet",
        ", // last",
        '// "html_dir"',
    ):
        assert comment in amended.decode()
    project.asv("run", "--set-commit-hash", "HEAD", "--quick", "-b", "benchmark_a")
    assert values(project) == {"own.track_own": 3, "Demo.named": 1e-9, "Demo.named throughput": 5}
    listed = project.adapter("list", "-b", "named|own").stdout
    assert "Demo.named throughput  MB/s     higher is better" in listed
    assert "own.track_own" in listed
    assert "benchmark_b" not in listed


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["init", "missing.py"], "There is no file missing.py"),
        (["init", "plain.py"], "plain.py has no Benchmark class"),
        (["init", "broken.py"], "broken.py is not valid Python"),
        (["run"], "Run `asv-adapter init` first"),
        (["run", "--shard", "0/2"], "The first of four is 1/4"),
    ],
)
def test_bad_arguments_get_a_remedy_and_write_nothing(project, argv, message):
    project.commit({"plain.py": "class Plain: pass", "broken.py": "def"})
    assert message in project.adapter(*argv, code=2).stderr
    assert project.git("status", "--porcelain") == ""


def test_outside_a_repository(project, tmp_path):
    (tmp_path / "a.py").write_text(SUITE)
    assert "is not in a git repository" in project.adapter("init", "a.py", cwd=tmp_path, code=2).stderr


def test_bad_settings_are_named_by_our_commands_and_by_stock_asv(project):
    start(project, {"a_benchmark.py": SUITE})
    assert "selects nothing" in project.adapter("run", "-b", "zzz", code=2).stderr
    good = json.loads((project.root / "asv.conf.json").read_text())
    sections = [
        ({"suits": []}, 'unknown key "suits". Did you mean "suites"?'),
        ({"suites": "a.py"}, "Make it a list"),
        ({"suites": [{"path": "a.py", "module": "a"}]}, "exactly one of"),
        ({"suites": [{"path": "a.py", "timeout": 0}]}, "a positive number"),
        ({"overrides": [{"match": "("}]}, "not a regular expression"),
        ({"overrides": [{"direction": "hihger"}]}, 'Did you mean "higher"?'),
        ({"overrides": [{"threshold": 5}]}, "write 0.05 for 5%"),
        ({"suites": ["gone/*.py"]}, "matches no file"),
    ]
    texts = [(json.dumps({**good, "adapter": section}), message) for section, message in sections]
    texts += [
        ('{"adaptor": {}}', 'Did you mean "adapter"?'),
        ('{"a": 1,\n "b"}', "line 2"),
        ("[" * 5000, "nested too deeply"),
    ]
    for text, message in texts:
        project.write({"asv.conf.json": text})
        assert message in project.adapter("list", code=2).stderr
    for text, message in (texts[0], texts[7]):
        project.write({"asv.conf.json": text})
        assert message in " ".join(project.asv("run", code=2).stdout.split())


VALUES = st.recursive(
    st.none() | st.integers() | st.text('ab"/*,:{]\\'),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("ab"), inner, max_size=2),
    max_leaves=4,
)


@given(
    st.dictionaries(st.text("ab/", max_size=2), VALUES, max_size=3),
    st.text("ab/", max_size=2),
    VALUES,
    st.booleans(),
)
def test_editing_a_config_changes_one_value_and_no_comment(before, key, value, trailing_comma):
    lines = json5.dumps(before, indent=1, trailing_commas=trailing_comma).split("\n")
    text = ConfigText("".join(f'{line} // "{n}", }}\n' for n, line in enumerate(lines)))
    text.append(("list", "of"), 1)
    text.append(("list", "of"), value)
    assert text.text.count('", }') >= len(lines)
    text.set((key,), value)
    assert json5.loads(text.text) == {**before, key: value, "list": {"of": [1, value]}}


def test_a_repository_with_only_asv_benchmarks_needs_no_suite(project):
    project.commit({"benchmarks/own.py": "def track_own(): return 3"})
    project.adapter("init", "--python", "same")
    project.adapter("run")
    assert values(project) == {"own.track_own": 3}
