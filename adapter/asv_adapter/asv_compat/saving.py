"""Tells when stock asv is about to overwrite or delete a result file.

asv has no hook there, and overwrites in place. Python's audit events come just before, and patch nothing.
"""

import sys
from collections.abc import Callable, Collection
from typing import Any

from asv import util
from asv.results import Results

from asv_adapter.asv_compat.internals import origin_of
from asv_adapter.errors import UserError
from asv_adapter.records import Origin

Listener = Callable[[Origin, Collection[str] | None], None]
"""Takes the result, and the benchmarks that its file will hold: None if it is to be deleted."""
CALLERS_TO_CHECK = 4


def before_results_change(listener: Listener) -> None:
    """If the listener raises, asv leaves the file as it is. There is no way to stop listening."""
    methods = {"open": Results.save.__code__, "os.remove": Results.rm.__code__}
    is_listening = False

    def hook(event: str, args: tuple[Any, ...]) -> None:
        nonlocal is_listening
        if event not in methods or is_listening or not str(args[0]).endswith(".json"):
            return
        if results := _instance_running(methods[event]):
            is_listening = True
            try:
                listener(origin_of(results), set(results.get_all_result_keys()) if event == "open" else None)
            except UserError as error:
                raise util.UserError(str(error)) from None
            finally:
                is_listening = False

    sys.addaudithook(hook)


def _instance_running(code: object) -> Any:
    frame: Any = sys._getframe(2)
    for _ in range(CALLERS_TO_CHECK):
        if frame is None or frame.f_code is code:
            return frame and frame.f_locals["self"]
        frame = frame.f_back
    return None
