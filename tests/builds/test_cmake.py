import json
import math
import re
import shutil
from pathlib import Path

import pytest

from asv_adapter.errors import BuildError
from asv_adapter.onboarding.cmake import commands_for
from tests.builds.installs import Installs
from tests.projects import PYPROJECT

ROOT = Path(__file__).parents[2]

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


@pytest.mark.needs("cmake", "g++")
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
    with pytest.raises(BuildError, match=r"n.h:1:2: error: #error not yet") as caught:
        value(broken)
    assert caught.value.reason == "Compiler error at n.h:1"
    assert [value(commit) for commit in (ten, one, three, ten, same)] == ["10", "1", "3", "10", "3"]
    assert None is not digest == installs.build.digest != installs.install(one).digest
    assert main_object.stat().st_mtime_ns == compiled_at

    # As a kill during compilation leaves things.
    main_object.write_bytes(b"")
    (installs.build.env_dir / "adapter" / "building").touch()
    assert value(project.commit({"n.h": "#define N 6"})) == "12"


@pytest.mark.needs("cc")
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


def documented(number):
    return re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "native.md").read_text(), re.DOTALL)[number]


@pytest.mark.needs("protoc")
def test_the_documented_example_builds_and_parses_the_right_values(project, google_benchmark_library):
    shutil.copytree(ROOT / "examples" / "cpp", project.root, dirs_exist_ok=True)
    project.commit()
    assert "BM_ParseExample_DenseFloat/1/10/1" in project.run("sh", "-ec", documented(0)).stdout
    project.configure(
        {"suites": [{"binary": "{env_dir}/bin/parse_benchmark", "args": ["--benchmark_min_time=0.001"]}]}
    )
    project.adapter("run", "--samples", 1)
    entries = json.loads(project.adapter("export", "--format", "json").stdout)["entry"]
    assert len(entries) == 14
    for entry in entries:
        rates = {metric["name"]: metric["value"] for metric in entry["metrics"]}
        items = math.prod(map(int, entry["name"].split("/")[1:]))
        assert rates["items_per_second"] * entry["cpuTime"] == pytest.approx(items)


def test_the_documented_script_is_a_suite(project):
    shutil.copytree(ROOT / "protos", project.root / "protos")
    project.write({"suite.sh": documented(1)})
    (project.root / "suite.sh").chmod(0o755)
    project.commit()
    project.adapter("init", "--binary", "suite.sh")
    project.adapter("run")
    (entry,) = json.loads(project.adapter("export", "--format", "json").stdout)["entry"]
    assert (entry["name"], entry["iters"]) == ("nap", "1")
    assert entry["wallTime"] >= 0.05
