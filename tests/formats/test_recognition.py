import textwrap

import pytest

from asv_adapter.errors import UserError
from asv_adapter.formats import entries, recognition, test_results
from asv_adapter.formats.document import MAX_BYTES
from asv_adapter.records import Entry, Metric, Origin, Result
from tests.formats.strategies import entries_of

RECORDS = [
    Entry("Parse.dense {1}", 10, 0.0, 0.25, extras={"mode": "entry {"}, metrics=(Metric("f1", 0.5, 0.0),)),
    Entry("Parse.sparse", 20, 0.125, 0.5),
]
TEXT = entries.to_text(RECORDS).decode()
TABLE = """\
Running main() from test_main.cc
Benchmark           Time(ns) Iterations
---------------------------------------
BM_Parse/8              1520     460000\t a label 21.1MB/s 5.3M items/s
I0102 10:00:00.000000 7 log.cc:1] step 1 2
step 10 20
BM_Copy           2000000000        100\t
Other/1                    7 1000000000\t 0.5M items/s
"""
TABLE_RECORDS = [
    Entry(
        "BM_Parse/8",
        460000,
        wall_time=1.52e-6,
        extras={"label": "a label"},
        metrics=(Metric("bytes_per_second", 21.1e6), Metric("items_per_second", 5.3e6)),
    ),
    Entry("BM_Copy", 100, wall_time=2.0),
    Entry("Other/1", 10**9, wall_time=7e-9, metrics=(Metric("items_per_second", 5e5),)),
]
PASTES = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "fenced": lambda text: f"{{'a': 1}}\nI got:\n```\n{text}```\nWhy?",
    "quoted": lambda text: textwrap.indent(text, "> "),
    "commented": lambda text: textwrap.indent(text, "// "),
    "spaced": lambda text: textwrap.indent(text, "    ").replace("\n", "\n\n"),
    "coloured": lambda text: "".join(f"\x1b[32m{line}\x1b[0m\n" for line in text.split("\n")),
    "stamped": lambda text: "".join(
        f"2024-05-01T10:00:{9 + n}.5Z {line}\n" for n, line in enumerate(text.split("\n"))
    ),
    "interleaved": lambda text: text.replace("\n", "\nINFO:tensorflow:Benchmark iters: 3, wall_time: 9 }\n"),
}


@pytest.mark.parametrize("paste", PASTES)
@pytest.mark.parametrize("text, expected", [(TEXT, RECORDS), (TABLE, TABLE_RECORDS)], ids=["text", "table"])
def test_pasted_output_reads_like_clean_output(paste, text, expected):
    document = recognition.parse(PASTES[paste](text).encode())
    assert entries_of(document) == expected
    assert document.native == (text == TABLE)


def test_a_progress_bar_and_stray_bytes_in_a_log_are_passed_over():
    assert entries_of(recognition.parse(b"caf\xe9\n 3/3 [===]" + TEXT.encode())) == RECORDS


def test_json_may_stand_among_other_lines():
    assert (
        entries_of(recognition.parse(b"Running\n```json\n" + entries.to_json(RECORDS) + b"```\n")) == RECORDS
    )
    with pytest.raises(UserError, match="cut short"):
        recognition.parse(b"Running\n" + entries.to_json(RECORDS)[:-3])


def test_a_repeated_name_gives_samples():
    assert [len(samples) for samples in recognition.parse(TEXT.encode() * 3).executions.values()] == [3, 3]


def test_a_file_cut_anywhere_is_refused_or_gives_only_whole_entries():
    result = Result(Origin("c" * 40, 0, "box", "py3"), ())
    for data in (
        entries.to_binary(RECORDS),
        entries.to_json(RECORDS),
        TEXT.encode(),
        test_results.to_binary(result, RECORDS),
        test_results.to_json(result, RECORDS),
        str(test_results.to_message(result, RECORDS)).encode(),
    ):
        refused = 0
        for size in range(len(data)):
            try:
                assert entries_of(recognition.parse(data[:size])) in (RECORDS[:1], RECORDS)
            except UserError:
                refused += 1
        assert refused > 0.85 * len(data)


@pytest.mark.parametrize(
    "data, cause",
    [
        (b"", "it is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0", "another type"),
        (b"\n\x0a\n\x01a\x12\x05Const", "another type"),  # A GraphDef.
        (b"[1, 2]", "another type"),
        (b"[" * 100_000, "another type"),
        (b'{"entry": ' + b"[" * 100_000, "JSON is damaged"),
        (b'{"entry": [{"name": "a", "walltime": 1}]}', "walltime"),
        (b'{"entry": 3}', "valid tensorflow.BenchmarkEntries"),
        (b'{"commit_hash": "a"}', "asv-adapter merge"),
        (b'x\nentry {\n  name: "a"\n  wall_time: 1,5\n}', "line 2 is damaged"),
        (b'entry {\n  name: "a"\nentry {\n  name: "b"\n}', "line 1 is cut short"),
        (b'entry {\n  name: "a"\n50%|##  wall_time: 1\n}', "line 3 mixes"),
        (b'entry {\n  name: "caf\xe9"\n}', "line 1 is damaged"),
        (TABLE.replace("1520", "1,520").encode(), "line 4"),
        (TABLE.replace("Copy", "Caf\xe9").encode("latin-1"), "UTF-8"),
        (b"Benchmark   Time   CPU   Iterations\nBM_A 1 ns 1 ns 5", "--benchmark_out"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(tmp_path, data, cause):
    path = tmp_path / "input"
    path.write_bytes(data)
    with pytest.raises(UserError) as refusal:
        recognition.read(path)
    assert str(path) in str(refusal.value)
    assert cause in str(refusal.value)


def test_an_oversized_file_is_refused(tmp_path):
    with (tmp_path / "big").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(UserError, match="limit of 64 MiB"):
        recognition.read(tmp_path / "big")
