"""Failures that are the machine's or the network's. They stop the command, and are never stored."""

import platform
import re
import shutil
import signal
import tempfile
from pathlib import Path

from asv import util

from asv_adapter.builds.failures import InstallerFailed, has_own_compiler_error
from asv_adapter.builds.layout import Layout
from asv_adapter.errors import UserError

INDEX_DOWN = "The package index does not answer. Check the network and pip's settings, and run again."
_DISK_FULL = "A disk is full. Free some space for `env_dir` and for temporary files, and run again."
_OUT_OF_MEMORY = "The build was killed, or ran out of memory. Free some memory, and run again."
_NO_COMPILER = "The build needs a compiler that is not on the PATH. Install it, and run again."
_NO_PROGRAM = (
    "The build needs {}, which is not on the PATH. Install it and run again, "
    "or leave this commit out of the range."
)
_NO_NETWORK = (
    "The build could not download something. Check the network and run again, "
    "or leave this commit out of the range."
)
_SIGNS = {
    _DISK_FULL: r"No space left on device|Disk quota exceeded",
    _OUT_OF_MEMORY: (
        r"Killed signal terminated program|unable to execute command: Killed|\] Killed$"
        r"|died with <Signals\.SIGKILL|signal: 9, SIGKILL|\bsignal:? (9 \()?SIGKILL\b"
        r"|(?i:killed|terminated) (by|with) SIGKILL"
        r"|failed with exit code -9\b|Cannot allocate memory|virtual memory exhausted"
        r"|out of memory allocating|^MemoryError\b"
    ),
    _NO_COMPILER: (
        r"command '[^']*(cc|\+\+|clang)' failed: No such file"
        r"|No such file or directory: '[^']*(?<!\.)(cc|\+\+)'"
        r"|No CMAKE_\w+_COMPILER could be found|CMAKE_\w+_COMPILER not set|Unknown compiler\(s\)"
    ),
    _NO_NETWORK: (
        r"(?i)Temporary failure in name resolution|Name or service not known|nodename nor servname"
        r"|Could(n't| not) (resolve (host|proxy)|connect to server)|Network is unreachable|No route to host"
        r"|Connection (refused|reset|timed out|aborted)|(read|operation|urlopen error) timed out"
        r"|Remote end closed connection|IncompleteRead|incomplete-download|Max retries exceeded"
        r"|CERTIFICATE_VERIFY_FAILED|(HTTP error|returned error:|too many) (5\d\d|429)\b|\b5\d\d Server Error"
    ),
}
# Compilers and tracebacks quote source code, which may hold any of those words.
_QUOTED_SOURCE = re.compile(r'^ *\d+ \|.*|^( *)File ".*", line \d+.*(\n\1 +.*)*', re.MULTILINE)
# A name with a slash is a file of the commit. One with a space is a command line that was not split.
_NOT_STARTED = re.compile(
    r", in _execute_child\n(?:.*\n){0,2}? *FileNotFoundError: \[Errno 2\] [^:\n]+: '([^'/\s]+)'"
    r"|error: command '([^'/\s]+)' failed: No such file"
)
# pip prints this for a try that failed, even if the next one works.
_RETRY = re.compile(r"^.*WARNING: Retrying .*", re.MULTILINE)
# In pip's full log only. For a package that they lack, indexes answer 404, 403 or 410.
_UNANSWERED = re.compile(r"Could not fetch URL \S+ (?!40[34]|410)")
# With less room than this, a program may not even have been able to say that the disk is full.
_LEAST_FREE_BYTES = 1 << 20


def refuse_windows() -> None:
    if platform.system() == "Windows":
        raise UserError(
            "asv-adapter cannot build commits on Windows. Run it on Linux or macOS; WSL counts as Linux."
        )


def index_failed(output: str) -> bool:
    """Whether pip found no release because an index was out of reach. pip itself says only "not found"."""
    unresolved = "No matching distribution" in output or "ResolutionImpossible" in output
    gave_up = "after connection broken" in output and "(from versions: none)" in output
    return gave_up or (unresolved and bool(_UNANSWERED.search(output)))


def _missing_program(output: str) -> str | None:
    """The program that the build ended for lack of. An earlier traceback may be one that it survived."""
    last_traceback = output.rpartition("Traceback (most recent call last):")[2]
    if not (found := _NOT_STARTED.search(last_traceback)):
        return None
    name = found[1] or found[2]
    # subprocess reports a missing working folder in the same words.
    return None if re.search(rf"""cwd\s*=\s*["']{re.escape(name)}["']""", last_traceback) else name


def check_machine(error: util.ProcessError, prefix: Path, repo_subdir: str | None = None) -> None:
    """Raise UserError if the commit is not to blame for the error. `prefix` is the environment's folder."""
    output = f"{error.stdout}\n{error.stderr}"
    if index_failed(output):
        raise UserError(INDEX_DOWN) from error
    lines = [line.strip() for line in _RETRY.sub("", _QUOTED_SOURCE.sub("", output)).splitlines()]
    checkout = Layout(prefix).checkout
    for message, sign in _SIGNS.items():
        # Builds also warn of connections that they can do without, such as to a compiler cache.
        if message == _NO_NETWORK and has_own_compiler_error(error, checkout, checkout / (repo_subdir or "")):
            continue
        if line := next(filter(re.compile(sign).search, lines), None):
            raise UserError(f"{line[:300]}\n{message}") from error
    if program := _missing_program(output):
        raise UserError(_NO_PROGRAM.format(program)) from error
    if error.retcode in (-signal.SIGKILL, 128 + signal.SIGKILL):
        raise UserError(_OUT_OF_MEMORY) from error
    if error.retcode == util.TIMEOUT_RETCODE and isinstance(error, InstallerFailed):
        raise UserError(
            "pip printed nothing for longer than install_timeout. Check the network, "
            "or raise `install_timeout` in asv.conf.json."
        ) from error
    if any(shutil.disk_usage(f).free < _LEAST_FREE_BYTES for f in (prefix, tempfile.gettempdir())):
        raise UserError(_DISK_FULL) from error
