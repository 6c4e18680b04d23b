import sys
import types

import pytest

from asv_adapter.guest.api.benchmark import GLOBAL_BENCHMARK_REGISTRY


@pytest.fixture(autouse=True)
def clean_process(monkeypatch):
    monkeypatch.delenv("TEST_REPORT_FILE_PREFIX", raising=False)
    monkeypatch.setenv("TF_OVERRIDE_GLOBAL_THREADPOOL", "0")
    before = set(GLOBAL_BENCHMARK_REGISTRY)
    yield
    GLOBAL_BENCHMARK_REGISTRY.intersection_update(before)


@pytest.fixture
def reports(monkeypatch):
    """The entries that a worker would receive."""
    entries = []
    monkeypatch.setitem(sys.modules, "_asv_adapter_worker", types.SimpleNamespace(report=entries.append))
    return entries
