"""Which changes to a C++ file are an edit of one of its benchmarks."""

import pytest

from asv_adapter.changes.edits import code_of

SOURCE = """
#include <benchmark/benchmark.h>
#define WIDTH 8
namespace demo {
namespace {
constexpr int kSize = 100;
static const char* kText = "a } // b";
struct Input { int size = kSize; };
int Unused() { return 1; }
void BM_Sort(benchmark::State& state) {
  Input input;
  for (auto _ : state) Sort(input, kText, WIDTH);
}
BENCHMARK(BM_Sort)->Arg(1)->Unit(benchmark::kMillisecond);
void BM_SortOther(benchmark::State& state) { Unused(); }
BENCHMARK(BM_SortOther);
}  // namespace
}
"""


@pytest.mark.parametrize(
    ("old", "new", "is_edit"),
    [
        ("Sort(input,", "Sort(input, 2,", True),
        ("kSize = 100", "kSize = 200", True),
        ("WIDTH 8", "WIDTH 9", True),
        ("// b", "// c", True),
        ("->Unit(", "->UseRealTime()->Unit(", True),
        ("Input input;", "Input  input;  // why\n /* and } how */", False),
        ("return 1", "return 2", False),
        ("{ Unused(); }", "{}", False),
        ("->Arg(1)", "->Arg(1)->Arg(2)->Range(8, 64)", False),
        (
            "BENCHMARK(BM_SortOther);",
            "void BM_New(benchmark::State&) { Input in; }\nBENCHMARK(BM_New);",
            False,
        ),
    ],
)
def test_only_what_the_benchmark_reaches_counts(old, new, is_edit):
    assert old in SOURCE
    assert (code_of(SOURCE, "BM_Sort") != code_of(SOURCE.replace(old, new), "BM_Sort")) == is_edit


def test_the_code_under_test_is_no_benchmark():
    assert code_of("void BM_Sort() {}", "BM_Sort") == []
