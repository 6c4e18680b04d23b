"""Where a report goes: to the worker, to a TEST_REPORT_FILE_PREFIX file, or to stdout."""

from __future__ import annotations

import os
import sys

from . import encoding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def worker() -> Any:
    """The adapter's worker, if that is what runs this suite."""
    return sys.modules.get("_asv_adapter_worker")


def report(entry: dict[str, Any]) -> None:
    listener = worker()
    prefix = os.environ.get("TEST_REPORT_FILE_PREFIX")
    if listener is not None:
        listener.report(entry)
    elif prefix is None:
        print(encoding.as_text(entry))
    else:
        _write_new(prefix + entry["name"].replace("/", "__"), encoding.as_binary(entry))


def _write_new(path: str, content: bytes) -> None:
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
    except FileExistsError:
        raise OSError(f"File already exists: {path}") from None
    try:
        while content:
            content = content[os.write(descriptor, content) :]
    except OSError:
        os.unlink(path)  # An empty file would read as a valid report of nothing.
        raise
    finally:
        os.close(descriptor)
