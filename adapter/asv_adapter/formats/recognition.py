"""Tells which format a file is in from its content, as TensorFlow's report files have no extension."""

import contextlib
import json
import re
from pathlib import Path
from typing import Any

from google.protobuf import json_format, text_format

from asv_adapter.errors import UserError
from asv_adapter.formats import console, entries, google_benchmark, marks, test_results
from asv_adapter.formats.descriptors import message_class, pool
from asv_adapter.formats.document import Document, FormatError, read_limited
from asv_adapter.formats.entries import BENCHMARK_ENTRIES
from asv_adapter.formats.test_results import TEST_RESULTS

TEST_RESULTS_TEXT = re.compile(r"(?:^|[\s,;])entries\s*+:?\s*+[{<]\s*+entry\b")
GOOGLE_BENCHMARK_TABLE = re.compile(r"Benchmark\s++Time\s++CPU\s++Iterations")
GOOGLE_BENCHMARK_CSV = re.compile(r"^name,iterations,real_time,cpu_time,", re.MULTILINE)
# By how a file starts: what it is, and the command that makes it readable.
PACKINGS = {
    rb"\x1f\x8b": ("compressed with gzip", "gzip -dc FILE > NEW"),
    rb"BZh\d1AY&SY": ("compressed with bzip2", "bzip2 -dc FILE > NEW"),
    rb"\xfd7zXZ\0": ("compressed with xz", "xz -dc FILE > NEW"),
    rb"\(\xb5/\xfd": ("compressed with zstd", "zstd -dc FILE > NEW"),
    rb"PK\x03\x04": ("a zip archive", "unzip FILE -d NEW"),
    rb"\xff\xfe\0\0|\0\0\xfe\xff": ("UTF-32 text", "iconv -f UTF-32 -t UTF-8 FILE > NEW"),
    rb"\xff\xfe|\xfe\xff": ("UTF-16 text", "iconv -f UTF-16 -t UTF-8 FILE > NEW"),
    rb"(?:[\t-~]\0){8}": ("UTF-16 text", "iconv -f UTF-16LE -t UTF-8 FILE > NEW"),
    rb"(?:\0[\t-~]){8}": ("UTF-16 text", "iconv -f UTF-16BE -t UTF-8 FILE > NEW"),
}
JSON_START = re.compile(r'^\{\s*+"', re.MULTILINE)
PARSE_ERRORS = (json_format.Error, text_format.Error, TypeError, ValueError, RecursionError)


def read(path: Path) -> Document:
    try:
        return parse(read_limited(path))
    except FormatError as error:
        raise UserError(f"Cannot read {path}: {error}") from error
    except OSError as error:
        raise UserError(
            f"Cannot read {path}: {error.strerror}. Check the path and its permissions."
        ) from error


def parse(data: bytes) -> Document:
    for full_name in (BENCHMARK_ENTRIES, TEST_RESULTS):
        with contextlib.suppress(FormatError):
            document = from_message(entries.decode(full_name, data))
            if document.executions:
                return document
    for start, (kind, command) in PACKINGS.items():
        if re.match(start, data):
            raise FormatError(f"it is {kind}. Run `{command}`, and import NEW.")
    # A log may hold any bytes. Those that are not UTF-8 matter only if they end up in an entry.
    text = data.decode("utf-8-sig", "surrogateescape")
    document = _parse_text(text)
    if not document.executions:
        raise FormatError(_why_nothing_was_found(text))
    _check_storable(document)
    return document


def from_message(message: Any) -> Document:
    if message.DESCRIPTOR.full_name == TEST_RESULTS:
        return test_results.from_message(message)
    return Document(marks.executions(entries.from_message(message)))


def _parse_text(text: str) -> Document:
    is_json = text.lstrip().startswith(("{", "["))
    if is_json:
        try:
            keys = json.loads(text)
        except (ValueError, RecursionError) as error:
            if '"benchmarks"' in text:
                return google_benchmark.parse(text)  # Its -NaN is not JSON.
            if re.match(r'\s*+[{[\s]*+["/]', text) and not console.ENTRY_START.search(text):
                raise FormatError(f"its JSON is damaged or cut short ({error}). Mend it.") from error
        else:
            return _parse_json(text, keys)
    with contextlib.suppress(*PARSE_ERRORS):
        return _parse_with(text_format, text, BENCHMARK_ENTRIES)
    if TEST_RESULTS_TEXT.search(text):
        # Searching it as a log would pass over the damage, and over its commit.
        return _parse_or_refuse(text_format, text, TEST_RESULTS)
    printed, table = console.printed_entries(text), console.table_entries(text)
    if not (printed or table or is_json) and (start := JSON_START.search(text)):
        return _parse_text(
            text[start.start() : max(text.rfind("}"), start.start()) + 1]
        )  # Pasted, or below a log.
    return Document(marks.executions(printed + table), native=not printed)


def _parse_json(text: str, keys: Any) -> Document:
    if not isinstance(keys, dict):
        return Document({})
    if "benchmarks" in keys:
        return google_benchmark.parse(text)
    if "commit_hash" in keys:
        raise FormatError("it is an asv result file. Use `asv-adapter merge` on its results folder.")
    if "entries" in keys or "entry" in keys:
        return _parse_or_refuse(json_format, text, TEST_RESULTS if "entries" in keys else BENCHMARK_ENTRIES)
    return Document({})


def _parse_with(syntax: Any, text: str, full_name: str) -> Document:
    return from_message(syntax.Parse(text, message_class(full_name)(), descriptor_pool=pool()))


def _parse_or_refuse(syntax: Any, text: str, full_name: str) -> Document:
    try:
        return _parse_with(syntax, text, full_name)
    except PARSE_ERRORS as error:
        raise FormatError(f"it is not a whole, valid {full_name} ({str(error)[:300]}). Mend it.") from error


def _why_nothing_was_found(text: str) -> str:
    if not text.strip():
        return "it is empty. Check that the run which wrote it selected a benchmark."
    if GOOGLE_BENCHMARK_TABLE.search(text):
        return "it is Google Benchmark's rounded console table. Import what --benchmark_out=FILE writes."
    if GOOGLE_BENCHMARK_CSV.search(text):
        return (
            "it is Google Benchmark's CSV, which is rounded and does not say which rows are aggregates. "
            "Import what `--benchmark_out=FILE --benchmark_out_format=json` writes."
        )
    return (
        "it holds no benchmark entries, so it is cut short or of another type. Give BenchmarkEntries or "
        "TestResults (binary, text or JSON), Google Benchmark's JSON or a console log, with text in UTF-8."
    )


def _check_storable(document: Document) -> None:
    """Refuse now what could be stored but never exported."""
    for entry in marks.entries(document.executions):
        try:
            entries.to_binary([entry])
            json.dumps(entry, ensure_ascii=False, default=dict).encode()
        except UnicodeError as error:
            raise FormatError(
                f"the entry {entry.name!r} is not valid UTF-8. Save the file as UTF-8."
            ) from error
        except ValueError as error:
            raise FormatError(f"in the entry {entry.name!r}, {error}. Mend it.") from error
