"""Waiting for a program that may take any time, so long as it gets somewhere."""

import subprocess
import threading
import time
from collections.abc import Callable

_INTERVAL_S = 1.0


def wait_while_progressing(
    process: "subprocess.Popen[bytes]", progress: Callable[[], object], timeout_s: float
) -> bool:
    """Return True when the process ends, or False once `progress()` has stood still for `timeout_s`."""
    # Popen.wait with a timeout would poll, beside the benchmark.
    waiter = threading.Thread(target=process.wait, daemon=True)
    waiter.start()
    seen, deadline = progress(), time.monotonic() + timeout_s
    while (left := deadline - time.monotonic()) > 0:
        waiter.join(min(_INTERVAL_S, left))
        if not waiter.is_alive():
            return True
        if (now := progress()) != seen:
            seen, deadline = now, time.monotonic() + timeout_s
    return False
