"""Keeps what benchmarks and builds raise or print from leaving the machine, since it may hold secrets.

A failure has a *reason*, which is its kind and its place, and a *message*, which is all the rest.
"""

import os
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path

from asv_adapter.records import Execution, Visit

LOCAL_LOG = "asv-adapter.log"
MAX_LOG_BYTES = 16 << 20
NOT_BUILT = "The commit did not build."
NOT_LOADED = "The suite did not load."
NO_SETUP_CACHE = "Its setup_cache did not finish."
# Masking shorter values, such as 1 or C, would garble every message.
SHORTEST_MASKED = 4
NEVER_MASKED = ("true", "false", "none")

_LIBRARY = re.compile(r".*/(site-packages|dist-packages|python3\.\d+t?)/")
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+(?=@)")
_STAGES = "|".join(map(re.escape, (NOT_BUILT, NOT_LOADED, NO_SETUP_CACHE)))
_STAGE = re.compile(rf"({_STAGES}|A module in [\w/-]+ did not import\.) ")
_OUR_WORDS = re.compile(
    r"It (was killed by SIG\w+|exited with code -?\d+|called sys\.exit\((-?\d+|None)\)|reported an error"
    r"|did not finish in [\d.e+]+ s|printed more than \d+ MiB|left a process running)"
)
_EXCEPTION = re.compile(
    r"(?:\w+\.)*([A-Z][A-Za-z]*(?:Error|Exception|Exit|Interrupt|Expired|Warning))(?=:| at |$)", re.M
)
_FRAME = re.compile(r'^  File "([^"]+\.py)", line (\d+)', re.MULTILINE)
_SHORT_PLACE = re.compile(r" at [\w.][\w./-]*\.\w+:\d+$", re.MULTILINE)


def place_of(frames: Sequence[tuple[str, int]], root: Path | None = None) -> str:
    """Such as ` at perf/io.py:12`: the innermost frame in the project's folder, or else the innermost."""
    files = [(file, line) for file, line in frames if not file.startswith("<")]
    own = [(file, line) for file, line in files if root and _is_own(file, root)]
    if not files:
        return ""
    file, line = (own or files)[-1]
    if own:
        return f" at {Path(os.path.relpath(file, root)).as_posix()}:{line}"
    return f" at {_LIBRARY.sub('', file) if _LIBRARY.match(file) else os.path.basename(file)}:{line}"


def _is_own(file: str, root: Path) -> bool:
    return Path(file).is_relative_to(root) and not _LIBRARY.match(file)


def split_failure(execution: Execution, root: Path | None = None) -> Execution:
    """For a failure that comes as one text, from an import or from format 1: find a reason in it."""
    if not execution.status.is_failure or not execution.reason:
        return execution
    text = execution.reason
    stage = _STAGE.match(text)
    rest = text[stage.end() :] if stage else text
    if found := _OUR_WORDS.match(rest):
        kind = f"{found[0]}."
    elif found := _EXCEPTION.match(rest):
        given = _SHORT_PLACE.match(rest, found.end())
        frames = [(file, int(line)) for file, line in _FRAME.findall(rest)]
        kind = found[1] + (given[0] if given else place_of(frames, root))
    else:
        kind = "" if stage else "It reported an error."
    reason = f"{stage[1]} {kind}".strip() if stage else kind
    return execution._replace(reason=reason, message="" if text == reason else text)


def shareable(execution: Execution, share: bool, environ: Mapping[str, str] = os.environ) -> Execution:
    """With no message. If messages are shared, it follows the reason's first line, masked."""
    if not execution.status.is_failure:
        return execution
    reason, _, shared = execution.reason.partition("\n")
    if share and (message := shared or masked(execution.message, environ)):
        reason = f"{reason}\n{message}"
    return execution._replace(reason=reason, message="")


def shareable_visit(visit: Visit, share: bool) -> Visit:
    return visit if share or not visit.failure else visit._replace(failure=visit.failure.partition("\n")[0])


def masked(text: str, environ: Mapping[str, str]) -> str:
    """With `$NAME` for the value of each environment variable, and no password in a URL."""
    names: dict[str, str] = {}
    for name, value in sorted(environ.items()):
        # A traceback shows a list of arguments by its repr, which escapes quotes and backslashes.
        for form in (value, value.strip(), repr(value)[1:-1], *value.splitlines()):
            if len(form) >= SHORTEST_MASKED and form in text and form.lower() not in NEVER_MASKED:
                names.setdefault(form, name)
    if names:
        longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        text = re.sub(longest_first, lambda found: f"${names[found[0]]}", text)
    return without_credentials(text)


def without_credentials(text: str) -> str:
    """Mask the user and password of each URL. Some indexes take a token as the user."""
    return _URL_CREDENTIALS.sub("****", text)


def in_full(execution: Execution) -> str:
    """For the terminal."""
    if not execution.message:
        return execution.reason
    return f"{execution.reason.partition(chr(10))[0]}\n{execution.message}"


def write_local_log(env_dir: Path, subject: str, text: str) -> None:
    """The log is in `env_dir`, which is never committed or published, and only its owner can read it."""
    path = env_dir / LOCAL_LOG
    env_dir.mkdir(parents=True, exist_ok=True)
    if path.exists() and path.stat().st_size > MAX_LOG_BYTES:
        path.replace(path.with_suffix(".log.1"))
    with open(path, "a", encoding="utf-8", errors="replace", opener=_private) as log:
        log.write(f"== {datetime.now():%Y-%m-%d %H:%M:%S} {subject}\n{text}\n\n")


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
