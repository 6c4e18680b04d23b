"""Running the programs of a build."""

import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from asv import util

from asv_adapter.messages import without_credentials
from asv_adapter.process.guarded import Guarded
from asv_adapter.process.watching import wait_while_progressing

# Git sets these for hooks and `rebase --exec`. They would make our git commands act on the user's checkout.
REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
)

_KEPT_OUTPUT_BYTES = 1 << 20


class Programs(NamedTuple):
    """Runs programs with a build's variables, and ends one that stays silent for `timeout_s`."""

    environ: Mapping[str, str]
    timeout_s: float

    def run(self, argv: Sequence[str | Path], cwd: Path, **variables: str) -> str:
        """For brief programs, such as git. Return the stdout, or raise asv's ProcessError."""
        return self.run_for_both_streams(argv, cwd, **variables)[0]

    def run_for_both_streams(
        self, argv: Sequence[str | Path], cwd: Path, **variables: str
    ) -> tuple[str, str]:
        stdout, stderr, _ = util.check_output(
            [os.fspath(argument) for argument in argv],
            cwd=cwd,
            env={**self.environ, **variables},
            timeout=self.timeout_s,
            display_error=False,
            dots=False,
            return_stderr=True,
        )
        return stdout, stderr

    def guard(self, argv: Sequence[str | Path], cwd: Path, **variables: str) -> None:
        """End the program and its children if we die, or a compiler could write into the next build."""
        words, environ = [os.fspath(word) for word in argv], {**self.environ, **variables}
        with tempfile.TemporaryFile() as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            running = Guarded(words, environ, cwd, None, **streams)
            try:
                ended = wait_while_progressing(running.process, output.tell, self.timeout_s)
            finally:
                code = running.end()
            if code or not ended:
                output.seek(max(0, output.tell() - _KEPT_OUTPUT_BYTES))
                text = without_credentials(output.read().decode(errors="replace"))
                command = [without_credentials(word) for word in words]
                raise util.ProcessError(command, code if ended else util.TIMEOUT_RETCODE, "", text)


def without_repository(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environ.items() if name not in REPOSITORY_VARIABLES}
