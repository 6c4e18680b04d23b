"""Names, values, units, directions and versions, from a report to the site and the export."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from asv_adapter.records import Entry, Execution, Kind, Method, MethodRun, Status
from asv_adapter.series import naming
from asv_adapter.series.catalog import MAX_ABSENT_NAMES, Catalog, MethodFacts
from asv_adapter.series.summaries import summarise
from tests.suites import definitions, exported, start, stored, suite, values

NAMES = [
    "a-b",
    "a/b",
    "a:b",
    "f(x, y)",
    "n" * 300,
    "<img src=x onerror=alert(1)>",
    "new\nline",
    "é 日本",
    "it's",
    "../..",
]
AWKWARD = f"""
import numpy as np

class Awkward(asv_adapter.Benchmark):
    def benchmark_names(self):
        for name in {NAMES!r}:
            self.report_benchmark(name=name, wall_time=1e-9,
                metrics=[{{"name": name, "value": 1, "max_value": 2}}])
    def benchmark_values(self):
        odd = {{"inf": np.inf, "nan": np.nan, "negative": -2, "zero": 0,
            "numpy": np.float32(0.5), "huge": 1e300}}
        for name, value in odd.items():
            metrics = [{{"name": "m", "value": value}}, {{"name": "items_per_second", "value": value}}]
            self.report_benchmark(name=name, iters=-1, wall_time=1e-9, throughput=value, metrics=metrics)
    def benchmark_repeats(self):
        for n in (1, 2, 3):
            self.report_benchmark(name="again", wall_time=n * 1e-9)
    def benchmark_silent(self):
        time.sleep(0.01)
    def benchmark_failing(self):
        raise KeyError("gone")
"""
CASES = """
class Cases(asv_adapter.Benchmark, metaclass=asv_adapter.ParameterizedBenchmark):
    _benchmark_parameters = [("small", 1), ("large", 2)]
    def benchmark_case(self, size):
        self.report_benchmark(wall_time=size * 1e-9)
        self.report_benchmark(name="fixed", wall_time=size * 2e-9)
"""
METHOD = Method("m.C.benchmark", Kind.PYTHON, "m.py", "m.C", "benchmark", "1")


@pytest.mark.parametrize("stock", [False, True], ids=["ours", "stock"])
def test_every_awkward_name_and_value_runs_publishes_and_exports(project, stock):
    start(project, {"perf/it's (odd)_benchmark.py": suite(AWKWARD)})
    for _ in range(2):
        project.commit()
        if stock:
            project.asv("run", "--python=same", "--set-commit-hash", "HEAD", "--quick", code=2)
        else:
            project.adapter("run", "--samples", "3", code=3)
    project.run("sh", "-c", "ulimit -v 4000000; asv publish; asv compare HEAD~1 HEAD")
    site = json.loads((project.root / ".asv/html/index.json").read_text())["benchmarks"]
    assert all(re.fullmatch(r"translated\.\w+\.\w+", name, re.ASCII) and len(name) < 240 for name in site)
    assert len(list((project.root / ".asv/html/graphs/summary").iterdir())) == len(site)
    found, entries = stored(project), exported(project)
    assert all(found[f"Awkward.{name}"].value == 1e-9 and f"Awkward.{name}" in entries for name in NAMES)
    assert [found[f"Awkward.again{n}"].value for n in ("", " #2", " #3")] == [1e-9, 2e-9, 3 * 1e-9]
    assert found["Awkward.benchmark_silent.elapsed_nothing_reported"].value > 0
    for quantity in ("m", "items_per_second"):
        outcomes = [
            found[f"Awkward.{name} {quantity}"] for name in ("inf", "nan", "negative", "zero", "numpy")
        ]
        assert [m.status if m.value is None else m.value for m in outcomes] == [
            "failed",
            "skipped",
            -2,
            0,
            0.5,
        ]
    assert [entries[f"Awkward.{name}"]["throughput"] for name in ("inf", "nan", "negative")] == [
        "Infinity",
        "NaN",
        -2,
    ]


def test_a_time_that_is_not_in_seconds_is_kept_and_history_follows_its_unit(project):
    body = """
        class Micro(asv_adapter.Benchmark):
            def benchmark_us(self):
                self.report_benchmark(iters=4, wall_time=8000, extras={"bytes": 5, "other": 6},
                    metrics=[{"name": "score", "value": 4}])
    """
    start(project, {"a_benchmark.py": suite(body)})
    assert '"unit": "ms"' in project.adapter("run").stderr
    assert {t: (m.value, *m.series[3:5]) for t, m in stored(project).items()} == {
        "Micro.benchmark_us": (8000, "unit", "lower"),
        "Micro.benchmark_us score": (4, "unit", "unknown"),
    }
    overrides = [
        {"match": "_us", "unit": "us", "total": True, "extras": ["bytes"]},
        {"quantity": "score", "direction": "Higher", "unit": "points/s"},
    ]
    project.configure({"overrides": overrides})
    project.asv("publish")
    assert values(project) == {
        "Micro.benchmark_us": 0.002,
        "Micro.benchmark_us score": 4,
        "Micro.benchmark_us bytes": 5,
    }
    assert sorted(d["unit"] for d in definitions(project).values()) == ["s/points", "seconds", "unit"]
    assert exported(project)["Micro.benchmark_us"]["wallTime"] == 8000


def test_a_metric_outside_its_bounds_exits_1(project):
    body = """
        class B(asv_adapter.Benchmark):
            def benchmark(self):
                self.report_benchmark(metrics=[{"name": "top1", "value": 0.7, "min_value": 0.75}])
    """
    shown = start(project, {"a_benchmark.py": suite(body)}).adapter("run", code=1).stderr
    assert "out of bounds: B.benchmark top1 is 0.7 (min 0.75)" in shown
    assert values(project) == {"B.benchmark top1": 0.7}


def test_a_series_keeps_its_history_until_its_own_code_or_arguments_change(project):
    def edit(text):
        project.commit({"a_benchmark.py": suite(text)})
        project.adapter("run", "--samples", "1")
        return {title for title, m in stored(project, first).items() if not m.outdated} & set(stored(project))

    start(project, {"a_benchmark.py": suite(CASES)}).adapter("run", "--samples", "1")
    first, original = project.git("rev-parse", "HEAD"), values(project)
    assert original["Cases.fixed [large]"] == 4e-9
    assert len(definitions(project)) == 1
    version = re.search(r"version (\w+)", project.adapter("list").stdout)[1]
    assert edit(
        CASES.replace('("large", 2)', '("new", 3), ("large", 2)')
        + "    def benchmark_sibling(self, size): pass  # new"
    ) == set(original)
    assert edit(CASES.replace('"large", 2', '"large", 5')) == {
        "Cases.benchmark_case__small",
        "Cases.fixed [small]",
    }
    assert edit(CASES.replace("2e-9", "3e-9")) == set()
    changed = re.search(r"version (\w+)", project.adapter("list").stdout)[1]
    project.configure({"overrides": [{"keep_history": {changed: version}}]})
    assert edit(CASES.replace("2e-9", "3e-9")) == set(original)
    assert edit(CASES.replace("2e-9", "4e-9")) == set()
    project.configure({"overrides": [{"match": "benchmark_case", "version": version}]})
    assert edit(CASES.replace("2e-9", "5e-9")) == set(original)


def test_names_that_change_in_every_run_make_one_series(project):
    body = """
        class Clock(asv_adapter.Benchmark):
            def benchmark_now(self):
                self.report_benchmark(name="steady", wall_time=1e-9)
                self.report_benchmark(name=f"at_{time.time_ns()}", wall_time=2e-9)
    """
    assert "tracked by position" in start(project, {"a_benchmark.py": suite(body)}).adapter("run").stderr
    project.commit()
    project.adapter("run")
    assert (
        values(project)
        == values(project, "HEAD~1")
        == {"Clock.steady": 1e-9, "Clock.benchmark_now (report 2)": 2e-9}
    )


def reporting(names):
    execution = Execution(Status.OK, tuple(Entry(name, wall_time=1.0) for name in names))
    return summarise([MethodRun(METHOD, (execution,))])


@given(st.lists(st.lists(st.text(max_size=3), min_size=1, max_size=30), max_size=12))
def test_the_catalog_stays_bounded_and_survives_saving(tmp_path_factory, runs):
    catalog = Catalog(
        tmp_path_factory.mktemp("catalog") / "catalog.json", methods={METHOD.id: MethodFacts(METHOD)}
    )
    for names in runs:
        catalog.methods[METHOD.id].learn(reporting(names))
        assert set(names) <= set(catalog.methods[METHOD.id].series)
        assert len(catalog.methods[METHOD.id].series) <= len(names) + MAX_ABSENT_NAMES
    catalog.save()
    assert Catalog.load(Path(catalog.path)).methods == catalog.methods


@given(st.lists(st.sampled_from(["a", "a #2", "a #3", "a #2 #2", "b"])))
def test_every_report_gets_a_name_of_its_own(names):
    assert len({report.name for report in reporting(names).reports}) == len(names)


PART = st.text("ab_.-/ é", min_size=1, max_size=5)


@given(st.sets(st.tuples(PART, PART.filter(lambda name: "." not in name), PART), min_size=2, max_size=200))
def test_different_methods_never_share_an_asv_name(parts):
    methods = [
        METHOD._replace(owner=f"{module}.{cls}", family=f"benchmark{family}") for module, cls, family in parts
    ]
    names = {naming.benchmark_name(method, "time", "") for method in methods}
    assert len(names) == len(parts)
    assert all(re.fullmatch(r"translated\.[A-Za-z0-9]\w*\.time_\w+", name, re.ASCII) for name in names)


def test_results_stay_right_without_the_catalog_that_learned_from_them(project):
    def micro(value):
        return suite(CASES.replace("size * 1e-9", f"size * {value}"))

    start(project, {"a_benchmark.py": micro(1000)}).adapter("run")
    catalog = project.root / "benchmarks/translated_catalog.json"
    stale = catalog.read_bytes()
    project.commit({"a_benchmark.py": micro(3000)})
    project.adapter("run")
    before = stored(project)
    assert (before["Cases.benchmark_case__small"].series.unit, any(m.outdated for m in before.values())) == (
        "unit",
        False,
    )
    for replace in (lambda: catalog.write_bytes(stale), catalog.unlink):
        replace()
        project.asv("publish")
        assert stored(project) == before
    project.commit({"a_benchmark.py": micro(3000).replace('"large", 2', '"large", 5')})
    project.adapter("run")
    assert values(project).keys() & values(project, "HEAD~1").keys() == {
        "Cases.benchmark_case__small",
        "Cases.fixed [small]",
    }
