"""Programs that cannot outlive us, nor leave anything running."""

import os
import signal
import subprocess
import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import asv_adapter.guest

BOOT = str(Path(asv_adapter.guest.__file__).with_name("boot.py"))

_lifelines: set[int] = set()


def _drop_lifelines() -> None:
    """asv forks for parallel builds, and a fork that outlived it would keep the wardens waiting."""
    while _lifelines:
        os.close(_lifelines.pop())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drop_lifelines)


class Guarded:
    """`process` is the warden (see guest/warden.py). It passes on its streams and the program's exit code."""

    def __init__(
        self,
        argv: Sequence[str],
        environ: Mapping[str, str],
        cwd: Path,
        cpus: Collection[int] | None = None,
        **streams: Any,
    ) -> None:
        self._lifeline: int | None = None
        if os.name != "posix":
            self.process = subprocess.Popen(argv, cwd=cwd, env=environ, **streams)
            return
        # The kernel closes our end however we die, and the warden wakes.
        theirs, self._lifeline = os.pipe()
        _lifelines.add(self._lifeline)
        allowed = ",".join(map(str, cpus or ()))
        try:
            warden = [sys.executable, "-I", "-S", BOOT, "warden", str(theirs), allowed, *argv]
            self.process = subprocess.Popen(
                warden, cwd=cwd, env=environ, pass_fds=[theirs], start_new_session=True, **streams
            )
        finally:
            os.close(theirs)

    def end(self) -> int:
        """End the program and its descendants now, if they still run, and return its exit code."""
        self.process.terminate()
        code = self.process.wait()
        if self._lifeline in _lifelines:
            _lifelines.remove(self._lifeline)
            os.close(self._lifeline)
            self._lifeline = None
        return code


def describe_exit(code: int) -> str:
    """For a sentence that starts "It ...". The warden reports a signal as shells do."""
    number = -code if code < 0 else code - 128
    if number in set(signal.Signals):
        return f"was killed by {signal.Signals(number).name}"
    return f"exited with code {code}"


def output_tail(path: Path, lines: int = 12) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 2000))
        return "\n".join(file.read().decode(errors="replace").strip().splitlines()[-lines:])
