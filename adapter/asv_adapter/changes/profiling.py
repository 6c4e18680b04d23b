"""Profiles a method at a commit, in executions that are never stored as timings."""

import tempfile
from pathlib import Path

from asv_adapter.errors import UserError
from asv_adapter.measure.sampling import Sampler
from asv_adapter.profile.recording import Recording, read_recording
from asv_adapter.records import Method, Status

MOST_NAMED = 10


class NoProfile(Exception):
    """The method gave no profile. The message says why."""

    def __init__(self, reason: str, failed: bool = False) -> None:
        super().__init__(reason)
        self.failed = failed


def only_method(sampler: Sampler, commit: str) -> Method:
    methods = list(sampler.methods(commit))
    if not methods:
        raise sampler.selection.nothing_selected()
    if len(methods) == 1:
        return methods[0]
    names = [method.id for method in methods[:MOST_NAMED]] + ["..."] * (len(methods) > MOST_NAMED)
    raise UserError(
        f"-b selects {len(methods)} benchmarks, and a profile is of one. "
        "Give more of its name, or end the pattern with $:\n  " + "\n  ".join(names)
    )


def record(sampler: Sampler, commit: str, method_id: str) -> Recording:
    method = next((method for method in sampler.methods(commit) if method.id == method_id), None)
    if method is None:
        raise NoProfile(f"it does not exist at {commit[:8]}, or its suite does not load there.")
    if sampler.project.suites[method.suite].binary:
        raise NoProfile("only Python benchmarks can be profiled. For a binary, use a tool such as perf.")
    with tempfile.TemporaryDirectory(prefix="asv-adapter-profile-") as folder:
        execution = sampler.bench.runner(commit).profile(method, Path(folder))
        if execution.status is not Status.OK:
            sampler.tell_message(method, execution)
            ending = {Status.SKIPPED: "was skipped", Status.TIMEOUT: "timed out"}.get(
                execution.status, "failed"
            )
            raise NoProfile(f"it {ending} at {commit[:8]}: {execution.reason}", execution.status.is_failure)
        # Functions are named by the installed files, which the next build replaces.
        return read_recording(Path(folder))
