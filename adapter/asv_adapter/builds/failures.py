"""Saying why a build's program failed: in full for the terminal, and safely for the results.

A build's output may hold secrets. So a reason takes from it only what can be checked against something
else: the name of a built-in exception, and a file and line that exist in the checkout.
"""

import builtins
import os
import re
from pathlib import Path

from asv import util

from asv_adapter.errors import BuildError
from asv_adapter.messages import without_credentials
from asv_adapter.process.guarded import describe_exit

_FIRST_ERROR = re.compile(
    r":\d+: (fatal )?error\b|undefined reference|^CMake Error|^ERROR: (Cannot|Could not)"
)
_PYTHON_ERROR = re.compile(r"^[\w.]+(Error|Exception): ")
_MESSAGE_LINES = 4
_MESSAGE_CHARACTERS = 600

_UNRESOLVED = re.compile(r"^\s*ERROR: (Cannot install|No matching distribution)", re.MULTILINE)
_TOOL_ERRORS = {
    "Compiler error": re.compile(r"^\s*(.+?):(\d{1,9})(?::\d+)?: (?:fatal )?error\b"),
    "CMake error": re.compile(r"^\s*CMake Error at (.+?):(\d{1,9})\b"),
}
_MISSING_HEADER = re.compile(r"No such file or directory|file not found")
_FRAME = re.compile(r'^( *)  File "(.+)", line (\d{1,9})(?:, in (.+))?$')
_EXCEPTIONS = {
    name
    for name, kind in vars(builtins).items()
    if isinstance(kind, type) and issubclass(kind, BaseException)
}


class InstallerFailed(util.ProcessError):  # type: ignore[misc]
    """pip failed. Files that its output names are those of a dependency, not of the commit."""


def build_error(error: util.ProcessError, checkout: Path, source: Path) -> BuildError:
    """`source` is the folder of the checkout that was built, where relative paths in the output start."""
    return BuildError(_reason(error, checkout, source), summary(error))


def summary(error: util.ProcessError) -> str:
    """The few lines of the output that name the cause. For the terminal only."""
    if error.retcode == util.TIMEOUT_RETCODE:
        return _ending(error)
    lines = [line.strip() for line in f"{error.stdout}\n{error.stderr}".splitlines() if line.strip()]
    # The first error of a compiler or of pip is the cause; Python's last one is.
    causes = [i for i, line in enumerate(lines) if _FIRST_ERROR.search(line)][:1]
    raised = [line for line in lines if _PYTHON_ERROR.match(line)][-1:]
    chosen = lines[causes[0] :][:_MESSAGE_LINES] if causes else raised or lines[-_MESSAGE_LINES:]
    return without_credentials("\n".join(chosen) or str(error))[:_MESSAGE_CHARACTERS]


def has_own_compiler_error(error: util.ProcessError, checkout: Path, source: Path) -> bool:
    """Whether the first one lies in the checkout. A missing header does not count: it may be a download."""
    lines = f"{error.stdout}\n{error.stderr}".splitlines()
    found = next(filter(None, map(_TOOL_ERRORS["Compiler error"].match, lines)), None)
    if not found or isinstance(error, InstallerFailed) or _MISSING_HEADER.search(found.string):
        return False
    return _place(source / found[1], int(found[2]), checkout) is not None


def is_independent_of_submodules(error: util.ProcessError | BuildError) -> bool:
    """Whether the build would have failed with all its submodules too. Few failures prove that."""
    if isinstance(error, BuildError):
        return error.despite_submodules
    kind, _ = _last_traceback(error.stderr.splitlines())
    return isinstance(error, InstallerFailed) or kind in ("SyntaxError", "IndentationError")


def _ending(error: util.ProcessError) -> str:
    program = Path(error.args[0]).name
    if error.retcode == util.TIMEOUT_RETCODE:
        return f"{program} printed nothing for longer than install_timeout."
    return f"{program} {describe_exit(error.retcode)}."


def _reason(error: util.ProcessError, checkout: Path, source: Path) -> str:
    output = f"{error.stdout}\n{error.stderr}"
    if isinstance(error, InstallerFailed) or _UNRESOLVED.search(output):
        return "The dependencies could not be installed."
    if error.retcode == util.TIMEOUT_RETCODE:
        return _ending(error)
    lines = output.splitlines()
    for kind, pattern in _TOOL_ERRORS.items():
        if found := next(filter(None, map(pattern.match, lines)), None):
            place = _place(source / found[1], int(found[2]), checkout)
            return f"{kind} at {place}" if place else f"{kind}."
    kind, frames = _last_traceback(lines)
    for file, line in reversed(frames):
        if place := _place(source / file, line, checkout):
            return f"{kind or 'Exception'} at {place}"
    return f"{kind} in a build tool." if kind else _ending(error)


def _last_traceback(lines: list[str]) -> tuple[str, list[tuple[str, int]]]:
    """The exception's name, or "" if it is not built in, and the file and line of each frame."""
    last: tuple[str, list[tuple[str, int]]] = "", []
    frames: list[tuple[str, int]] = []
    indent = caller = ""  # pip indents the tracebacks that it passes on.
    for line in lines:
        if frame := _FRAME.match(line):
            # setuptools runs setup.py as a string of code, which has no file name.
            file = "setup.py" if frame[2] == "<string>" and caller in ("run_setup", "setup.py") else frame[2]
            frames.append((file, int(frame[3])))
            indent, caller = frame[1], file if file == "setup.py" else frame[4]
        elif frames and not line.startswith(f"{indent} "):
            name = line.strip().partition(":")[0]
            last, frames, caller = (name if name in _EXCEPTIONS else "", frames), [], ""
    return last


def _place(file: Path, line: int, checkout: Path) -> str | None:
    """Such as `src/parser.cc:40`, if the checkout has that file and the file has that line."""
    if not os.path.isfile(file):
        return None
    file, checkout = file.resolve(), checkout.resolve()
    if file.is_relative_to(checkout) and line <= file.read_bytes().count(b"\n") + 1:
        return f"{file.relative_to(checkout)}:{line}"
    return None
