import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

from tests.projects import Project

os.environ["NO_GCE_CHECK"] = "true"
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"
# A shell starts background jobs with SIGINT ignored, and the commands that we interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail any test that would be skipped")


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*programs): skip unless these are on PATH")


def pytest_runtest_setup(item):
    for program in (program for mark in item.iter_markers("needs") for program in mark.args):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"Skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def own_index(tmp_path_factory):
    """The caches of installers stay shared, while ours starts empty and is thrown away."""
    shared, own = (
        Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"),
        tmp_path_factory.mktemp("cache"),
    )
    for name in ("pip", "uv"):
        (shared / name).mkdir(parents=True, exist_ok=True)
        (own / name).symlink_to(shared / name)
    os.environ["XDG_CACHE_HOME"] = str(own)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def google_benchmark_library():
    probe = "command -v cmake && echo '#include <benchmark/benchmark.h>' | g++ -E -x c++ -"
    if subprocess.run(["sh", "-c", probe], capture_output=True).returncode:
        pytest.skip("g++, CMake or Google Benchmark is not installed")


@pytest.fixture
def shared_data():
    """Public data that is kept outside the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"{folder} is absent")
    return folder
