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
    """A commit did not build or install. The message is the reason that gets stored."""
