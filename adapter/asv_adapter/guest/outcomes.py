"""How a call ended, as a worker tells the host. `reason` may be published, and `message` may not."""

from __future__ import annotations

import os
import traceback
from collections.abc import Callable
from typing import Any

Outcome = dict[str, Any]


def outcome_of(call: Callable[[], object]) -> Outcome:
    try:
        call()
    except BaseException as error:
        # By name: importing unittest and pytest just to recognise their exceptions would slow every start.
        if {"SkipTest", "Skipped"} & {cls.__name__ for cls in type(error).__mro__}:
            return {"status": "skipped", "reason": str(error) or type(error).__name__}
        return failure_of(error)
    return {"status": "ok"}


def failure_of(error: BaseException) -> Outcome:
    if isinstance(error, SystemExit):
        plain = error.code is None or isinstance(error.code, int)
        return {
            "status": "failed",
            "reason": f"It called sys.exit({error.code if plain else '...'}).",
            "message": "" if plain else str(error.code),
            "see_output": True,
        }
    ours = os.path.dirname(__file__)
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((ours, "<frozen"))
    ]
    places = [(frame.filename, frame.lineno) for frame in frames]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
    summary = "".join(traceback.format_exception_only(type(error), error)).strip()
    return {
        "status": "failed",
        "exception": type(error).__name__,
        "places": places,
        "message": summary[:2000] + "\n" + "".join(traceback.format_list(frames[-6:])),
    }
