"""Failures that users can act on, and the exit codes that report them."""

from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    WORSE = 1
    USAGE = 2
    FAILED = 3
    UNDECIDED = 4


class UserError(Exception):
    """Bad input or set-up. The message names the input, the cause and the remedy."""


class BuildError(Exception):
    """A commit did not build or install.

    `reason` is safe to store and publish: it gives the kind of failure and its place, with no text that
    the build raised or printed, and no absolute path. `str()` gives the full message, for the terminal.
    `despite_submodules` is true if the commit would have failed with all its submodules too.
    """

    def __init__(self, reason: str, message: str = "", *, despite_submodules: bool = False) -> None:
        super().__init__(reason, message)  # Unpickling calls the class with these.
        self.reason = reason
        self.despite_submodules = despite_submodules
        self._message = message

    def __str__(self) -> str:
        return self._message or self.reason
