"""A binary suite: Google Benchmark, or any program that writes BenchmarkEntries files."""

import mmap
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from asv_adapter.builds.build import Build
from asv_adapter.errors import UserError
from asv_adapter.formats.document import FormatError, read_limited
from asv_adapter.project.settings import Suite
from asv_adapter.records import Entry, Execution, Kind, Method, MethodRun, Status, now_ms
from asv_adapter.suites import launch
from asv_adapter.suites.google_benchmark import GoogleBenchmark
from asv_adapter.suites.inputs import Reads
from asv_adapter.suites.program import Program
from asv_adapter.suites.source import Listing, Sampling

# The benchmarks' code is part of what each commit builds, so nothing here can follow it.
VERSION = "native"
WHOLE_PROGRAM = "main"
# Linked statically, linked dynamically, and used from Python.
_LIBRARY_MARKS = (b"benchmark_list_tests", b"_ZN9benchmark", b"import google_benchmark")
_MACHINE_CODE = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_NOTHING_WRITTEN = (
    "It wrote no entry to a file named after TEST_REPORT_FILE_PREFIX. If it is a wrapper around a "
    'Google Benchmark binary, add "--benchmark_filter=." to the "args" of its suite.'
)


class NativeSource:
    def __init__(self, suite: Suite, build: Build, project_root: Path) -> None:
        self._suite, self._started_at_ms = suite, now_ms()
        self._program = Program(suite, build, project_root)
        path = self._program.path
        start, linked = _inspect(path)
        uses_library = linked or any(arg.startswith("--benchmark_") for arg in suite.args)
        self._library = GoogleBenchmark(self._program, suite.isolate) if uses_library else None
        self._from_commit = path.is_relative_to(build.env_dir)
        self._in_working_tree = path.is_relative_to(project_root) and not self._from_commit
        prebuilt = start in _MACHINE_CODE and (linked or self._in_working_tree) and not self._from_commit
        if prebuilt and build.commit and "{env_dir}" not in str([suite.args, suite.env, suite.cwd]):
            raise UserError(
                f"{path} is not built from the commit, so every commit would measure the same code. Have "
                f'install_command put it in {{env_dir}}/bin, and set "binary" to '
                f"{{env_dir}}/bin/{path.name}; or measure it as it is with --python same."
            )

    def listing(self) -> Listing:
        path = self._program.path
        if not path.is_file():
            remedy = "Check build_command and install_command" if self._from_commit else 'Check "binary"'
            reason = f"There is no program {path.name}. {remedy} in asv.conf.json."
            return Listing(failure=Execution(Status.FAILED, reason=reason, message=f"Looked for {path}"))
        names = self._library.listed if self._library else [WHOLE_PROGRAM]
        if isinstance(names, Execution):
            return Listing(failure=names)
        return Listing([self._method(name) for name in names], [path] if self._in_working_tree else [])

    def _method(self, name: str) -> Method:
        owner = self._suite.name
        family, _, case = name.partition("/")
        return Method(f"{owner}.{name}", Kind.NATIVE, self._suite.key, owner, family, VERSION, case)

    def execute(self, methods: Sequence[Method], sampling: Sampling) -> Iterator[MethodRun]:
        by_name = {method.id.removeprefix(f"{method.owner}."): method for method in methods}
        if self._library:
            for name, executions in self._library.execute(list(by_name), sampling):
                yield MethodRun(by_name[name], tuple(executions))
            return
        for name, method in by_name.items():
            absent = Execution(Status.SKIPPED, reason="This commit's program does not have it.")
            yield MethodRun(method, tuple(self._reports(sampling)) if name == WHOLE_PROGRAM else (absent,))

    def _reports(self, sampling: Sampling) -> Iterator[Execution]:
        started = time.monotonic()
        for _ in range(sampling.count):
            yield (execution := self._report())
            impatient = sampling.patience_s is not None and time.monotonic() - started > sampling.patience_s
            if impatient or execution.status is not Status.OK:
                return

    def _report(self) -> Execution:
        # Importing protobuf would slow the start of every Google Benchmark suite.
        from asv_adapter.formats.entries import parse_binary

        with tempfile.TemporaryDirectory(prefix="asv-adapter-") as scratch:
            # TensorFlow's reporter refuses a file that exists, so each run gets an empty folder.
            reports = Path(scratch, "reports")
            reports.mkdir()
            prefix = f"{reports}/entries_"
            ending = self._program.run(self._program.args, Path(scratch), TEST_REPORT_FILE_PREFIX=prefix)
            entries: list[Entry] = []
            for file in (
                sorted(filter(Path.is_file, reports.rglob("*"))) if ending.status is Status.OK else ()
            ):
                try:
                    entries += parse_binary(read_limited(file))
                except FormatError as error:
                    return ending._replace(errors=f"{file.name}: {error}").failure(
                        "Its report cannot be read."
                    )
        if not entries:
            return ending.failure(_NOTHING_WRITTEN)
        return Execution(
            Status.OK, tuple(entries), "", ending.started_at_ms, ending.elapsed_s, launch.process_name()
        )

    def reads(self, method: Method) -> Reads:
        return Reads(launch.words_of(self._suite), started_at_ms=self._started_at_ms)

    def profile(self, method: Method, folder: Path) -> Execution:
        return Execution(
            Status.SKIPPED, reason="Only Python benchmarks can be profiled. Use perf on a binary."
        )

    def close(self) -> None:
        """No process outlives the call that started it."""


def _inspect(path: Path) -> tuple[bytes, bool]:
    """A program's first bytes, and whether it uses Google Benchmark. Asking it might run its benchmarks."""
    if not path.is_file() or not path.stat().st_size:
        return b"", False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content[:4], any(content.find(mark) >= 0 for mark in _LIBRARY_MARKS)
