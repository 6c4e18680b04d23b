import shutil
from pathlib import Path

import pytest

from asv_adapter.errors import BuildError
from asv_adapter.host.builds.cmake import commands_for
from asv_adapter.host.settings import Suite
from asv_adapter.host.sources.native import NativeSource
from asv_adapter.host.sources.source import Sampling
from tests.host.builds.installs import Installs
from tests.projects import PYPROJECT

EXAMPLE = Path(__file__).parents[3] / "examples" / "cpp"

# With what makes reused build folders go wrong: a shared library, an option, and output folders.
CMAKE = """
cmake_minimum_required(VERSION 3.17)
project(demo C)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/elsewhere)
option(DOUBLE "" OFF)
option(DEMO_BUILD_BENCHMARKS "" OFF)
add_library(core SHARED core.c)
if(DOUBLE)
  target_compile_definitions(core PRIVATE DOUBLE)
endif()
if(DEMO_BUILD_BENCHMARKS)
  add_executable(bm main.c)
  target_link_libraries(bm core)
endif()
"""
SOURCES = {
    "CMakeLists.txt": CMAKE,
    "main.c": '#include <stdio.h>\nint value(void);\nint main(void) { printf("%d", value()); }',
    "core.c": '#include "n.h"\nint value(void) {\n#ifdef DOUBLE\nreturn 2 * N;\n#endif\nreturn N; }',
    "n.h": "#define N 1",
}


def test_builds_are_incremental_and_each_commit_keeps_its_own(project):
    one = project.commit(SOURCES)
    three = project.commit({"n.h": "#define N 3"})
    same = project.commit({"README.md": "Words"})
    broken = project.commit({"n.h": "#error not yet"})
    ten = project.commit(
        {"n.h": "#define N 5", "CMakeLists.txt": CMAKE.replace('DOUBLE "" OFF', 'DOUBLE "" ON')}
    )
    keys, suites = commands_for(project.root, ["build/bm"])
    assert suites == [{"binary": "{env_dir}/bin/bm"}]
    installs = Installs(project, **keys)

    def value(commit):
        return installs.output(installs.install(commit).env_dir / "bin" / "bm")

    assert value(three) == "3"
    digest = installs.build.digest
    (main_object,) = (installs.build.env_dir / "incremental").rglob("main.c.o")
    compiled_at = main_object.stat().st_mtime_ns
    with pytest.raises(BuildError, match=r"n.h:1:2: error: #error not yet"):
        value(broken)
    assert [value(commit) for commit in (ten, one, three, ten, same)] == ["10", "1", "3", "10", "3"]
    assert None is not digest == installs.build.digest != installs.install(one).digest
    assert main_object.stat().st_mtime_ns == compiled_at

    # As a kill during compilation leaves things.
    main_object.write_bytes(b"")
    (installs.build.env_dir / "adapter" / "building").touch()
    assert value(project.commit({"n.h": "#define N 6"})) == "12"


def test_a_makefile_beside_a_python_package(project):
    makefile = "out/bm: main.c core.c\n\tmkdir -p out && cc -o $@ $^\n"
    files = {**SOURCES, "Makefile": makefile, "pyproject.toml": PYPROJECT, "demo.py": "X = 4"}
    del files["CMakeLists.txt"]
    commit = project.commit(files)
    installs = Installs(project, **commands_for(project.root, ["./out/bm"]).keys)
    assert installs.value(commit, "demo.X") == "4"
    assert installs.output(installs.build.env_dir / "bin" / "bm") == "1"


def test_only_the_projects_own_benchmark_targets_are_found(project):
    project.write(
        {
            "CMakeLists.txt": """
                \ufeffPROJECT(Top)\r
                option(USE_SYSTEM_BENCHMARK "Not # ours (really)" OFF)
                option(TOP_BENCHMARKS "" OFF)
                add_executable(tool tool.cc)
                # target_link_libraries(tool benchmark)
                add_library(helpers helpers.cc)
                target_link_libraries(helpers benchmark)""",
            "perf/CMakeLists.txt": """
                add_executable(${PROJECT_NAME}_perf a.cc)
                TARGET_LINK_LIBRARIES (${PROJECT_NAME}_perf
                    PRIVATE benchmark::benchmark_main)
                add_executable(indirect "b.cc")
                add_executable(${name} b.cc)""",
            "perf/b.cc": "#include <benchmark/benchmark.h>",
            "third_party/x/CMakeLists.txt": "add_executable(x x.cc)\ntarget_link_libraries(x benchmark)",
        }
    )
    keys, suites = commands_for(project.root)
    assert [suite["binary"] for suite in suites] == ["{env_dir}/bin/Top_perf", "{env_dir}/bin/indirect"]
    assert keys["build_command"][1].endswith("USE_ORIGIN=ON -DTOP_BENCHMARKS=ON")


def test_nothing_is_written_where_there_is_nothing_to_build(project):
    assert commands_for(project.root) == ({}, [])
    project.write({"CMakeLists.txt": CMAKE, "run.sh": "#!/bin/sh"})
    assert commands_for(project.root) == ({}, [])
    assert commands_for(project.root, ["run.sh"]) == ({}, [{"binary": "run.sh"}])


def test_the_example_builds_and_parses_the_right_values(project):
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True)
    keys, (suite,) = commands_for(project.root)
    build = Installs(project, **keys).install(project.commit())
    assert build.digest is not None
    source = NativeSource(Suite(**suite, args=("--benchmark_min_time=0.001",)), build, project.root)
    runs = list(source.execute(source.listing().methods, Sampling(1)))
    assert len(runs) == 14
    for run in runs:
        (entry,) = run.executions[0].entries
        batch, key_count, length = map(int, run.method.case.split("/"))
        rates = {metric.name: metric.value for metric in entry.metrics}
        assert rates["items_per_second"] * entry.cpu_time == pytest.approx(batch * key_count * length)
