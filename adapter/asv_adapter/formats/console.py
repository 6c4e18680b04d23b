"""Results among other console output, as people paste them: indented, quoted or time-stamped.

Python benchmarks print BenchmarkEntries as text. TensorFlow's old C++ harness printed a table:

    Benchmark           Time(ns) Iterations
    ---------------------------------------
    BM_Parse/8              1520     460000	 a label 21.1MB/s 5.3M items/s
"""

import re
from collections.abc import Iterator

from google.protobuf import text_format

from asv_adapter.formats import entries
from asv_adapter.formats.descriptors import message_class
from asv_adapter.formats.document import FormatError
from asv_adapter.records import Entry, Metric

Lines = Iterator[tuple[int, str]]

COLOUR = re.compile(r"\x1b\[[0-9;]*+[A-Za-z]")
LONGEST_MARGIN = 200

ENTRY_START = re.compile(r"\bentry\s*+:?\s*+\{(?=\s*+(?:$|#|name\b))")
FIELD = re.compile(r"[a-z_]++\s*+(?::\s|:?\s*+\{)|\}")
BURIED_FIELD = re.compile(r"\s\s(?:name|iters|cpu_time|wall_time|throughput|key|\w{0,7}value): \S")
STRING_OR_COMMENT = re.compile(r"""(["'])(?:(?!\1)[^\\]|\\.)*+\1?|#.*""")

TABLE_START = re.compile(r"\bBenchmark\s++Time\(ns\)\s++(CPU\(ns\)\s++)?Iterations\b", re.IGNORECASE)
NUMBER = re.compile(r"[0-9]{1,18}(?:\.[0-9]{1,18})?")
RATES = {
    "items_per_second": re.compile(rf"(?:^|\s)({NUMBER.pattern})M\sitems/s$"),
    "bytes_per_second": re.compile(rf"(?:^|\s)({NUMBER.pattern})MB/s$"),
}


def printed_entries(text: str) -> list[Entry]:
    found = []
    lines = _lines(text)
    for number, line in lines:
        if start := ENTRY_START.search(line):
            block = _block(number, line[start.start() :], _margin(line[: start.start()]), lines)
            try:
                found += entries.from_message(
                    text_format.Parse(block, message_class(entries.BENCHMARK_ENTRIES)())
                )
            except (text_format.ParseError, ValueError) as error:
                cause = str(error)[:300]
                raise FormatError(
                    f"the entry at line {number} is damaged ({cause}). Mend or remove it."
                ) from error
    return found


def table_entries(text: str) -> list[Entry]:
    found = []
    margin, columns = None, 0
    for number, line in _lines(text):
        if start := TABLE_START.search(line):
            margin, columns = _margin(line[: start.start()]), 3 if start[1] else 2
        elif margin and (entry := _row(number, margin.sub("", line), columns)):
            found.append(entry)
    return found


def _lines(text: str) -> Lines:
    # Not splitlines(), which also breaks at characters that a name may hold.
    return enumerate(re.split(r"\r\n?|\n", COLOUR.sub("", text)), 1)


def _margin(example: str) -> re.Pattern[str]:
    """Matches what stands before each line, such as `> ` or a time stamp, whatever its digits."""
    words = example.split() if len(example) <= LONGEST_MARGIN else []
    shape = r"\s*+".join(re.sub(r"[0-9]+", r"[0-9]++", re.escape(word)) for word in words)
    return re.compile(rf"^\s*+(?:{shape}\s*+)?")


def _block(first_number: int, first_line: str, margin: re.Pattern[str], lines: Lines) -> str:
    """Take lines up to the entry's closing brace, without those that another stream put between."""
    block = [first_line]
    depth = _depth_change(first_line)
    while depth > 0:
        number, line = next(lines, (0, ""))
        if not number or ENTRY_START.search(STRING_OR_COMMENT.sub('""', line)):
            raise FormatError(f"the entry at line {first_number} is cut short. Complete or remove it.")
        line = margin.sub("", line)
        if FIELD.match(line):
            block.append(line)
            depth += _depth_change(line)
        elif not line.startswith("#") and BURIED_FIELD.search(line):
            raise FormatError(f"line {number} mixes other output with an entry's field. Remove that output.")
    return "\n".join(block)


def _depth_change(line: str) -> int:
    bare = STRING_OR_COMMENT.sub("", line)
    return bare.count("{") - bare.count("}")


def _row(number: int, line: str, columns: int) -> Entry | None:
    name, *cells = line.split(maxsplit=columns + 1) or [""]
    numbers = cells[:columns]
    if len(numbers) < columns or not all(map(NUMBER.fullmatch, numbers)) or not numbers[-1].isdecimal():
        if name.startswith("BM_"):
            raise FormatError(
                f"line {number} ({line[:80]!r}) lacks a plain time or iteration count. Mend or remove it."
            )
        return None
    # Other output can be a word and two numbers too, but it is not set in columns.
    if not (name.startswith("BM_") or "\t" in line or "  " in line):
        return None
    label = "".join(cells[columns:]).rstrip()
    metrics: list[Metric] = []
    for metric, pattern in RATES.items():
        if rate := pattern.search(label):
            metrics.insert(0, Metric(metric, float(f"{rate[1]}e6")))
            label = label[: rate.start()].rstrip()
    return Entry(
        name,
        iters=int(numbers[-1]),
        cpu_time=float(numbers[1]) / 1e9 if columns == 3 else 0.0,
        wall_time=float(numbers[0]) / 1e9,
        extras={"label": label} if label else {},
        metrics=tuple(metrics),
    )
