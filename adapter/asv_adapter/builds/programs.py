"""Running the programs of a build, and saying briefly why one failed."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from asv import util

from asv_adapter.process.guarded import Guarded
from asv_adapter.process.watching import wait_while_progressing

# Git sets these for hooks and `rebase --exec`. They would aim our checkout at the user's own.
REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
)

_FIRST_ERROR = re.compile(
    r":\d+: (fatal )?error\b|undefined reference|^CMake Error|^ERROR: (Cannot|Could not)"
)
_PYTHON_ERROR = re.compile(r"^[\w.]+(Error|Exception): ")
_KEPT_OUTPUT_BYTES = 1 << 20
_REASON_LINES = 4
_REASON_CHARACTERS = 600


class Programs(NamedTuple):
    """Runs programs with a build's variables, and ends one that stays silent for `timeout_s`."""

    environ: Mapping[str, str]
    timeout_s: float

    def run(self, argv: Sequence[str | Path], cwd: Path, **variables: str) -> str:
        """For brief programs, such as git. Return the stdout, or raise asv's ProcessError."""
        output: str = util.check_output(
            [os.fspath(argument) for argument in argv],
            cwd=cwd,
            env={**self.environ, **variables},
            timeout=self.timeout_s,
            display_error=False,
            dots=False,
        )
        return output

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
                text = output.read().decode(errors="replace")
                raise util.ProcessError(words, code if ended else util.TIMEOUT_RETCODE, "", text)


def without_repository(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environ.items() if name not in REPOSITORY_VARIABLES}


def reason_for(error: util.ProcessError) -> str:
    """The few lines of a failed program's output that name the cause."""
    if error.retcode == util.TIMEOUT_RETCODE:
        return f"{Path(error.args[0]).name} printed nothing for longer than install_timeout"
    lines = [line.strip() for line in f"{error.stdout}\n{error.stderr}".splitlines() if line.strip()]
    # The first error of a compiler or of pip is the cause; Python's last one is.
    causes = [i for i, line in enumerate(lines) if _FIRST_ERROR.search(line)][:1]
    raised = [line for line in lines if _PYTHON_ERROR.match(line)][-1:]
    chosen = lines[causes[0] :][:_REASON_LINES] if causes else raised or lines[-_REASON_LINES:]
    return "\n".join(chosen)[:_REASON_CHARACTERS] or str(error)
