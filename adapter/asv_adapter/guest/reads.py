"""Notes which files of the working tree a suite imports and opens.

An audit hook would see more, but Python calls it for every `id()` too, which would distort timings.
"""

from __future__ import annotations

import builtins
import functools
import io
import os
import sys
from collections.abc import Callable
from typing import Any

from .commit_guard import file_of


class _NotingOpen:
    """Not a function, which would turn into a method where a class holds it as an attribute."""

    def __init__(self, names: set[Any]) -> None:
        self._names, self._open = names, io.open
        functools.update_wrapper(self, io.open)
        self.__module__ = "builtins"

    def __call__(self, file: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(file, int):
            self._names.add(os.fspath(file))
        return self._open(file, *args, **kwargs)

    def __reduce__(self) -> str:
        return "open"


class Watch:
    def __init__(self, checkout: str) -> None:
        self._checkout = os.path.join(os.path.realpath(checkout), "")
        # asv's environments usually sit inside the checkout.
        self._installed = tuple(os.path.join(prefix, "lib", "") for prefix in (sys.prefix, sys.base_prefix))
        self._folder = os.getcwd()
        self._opened: set[Any] = set()
        self._modules = set(sys.modules)

    def wrap_open(self) -> None:
        builtins.open = io.open = _NotingOpen(self._opened)

    def take(self) -> dict[str, list[str]]:
        """What has been imported and opened since the last call."""
        modules = [sys.modules.get(name) for name in sys.modules.keys() - self._modules]
        self._modules = set(sys.modules)
        imported = self._in_checkout(map(file_of, modules), os.path.realpath)
        files = (os.path.join(self._folder, os.fsdecode(name)) for name in list(self._opened))
        opened = self._in_checkout(files, self._as_named)
        self._opened.clear()
        return {"imported": imported, "opened": opened}

    def _as_named(self, file: str) -> str:
        """A link in the checkout stays a link, since pointing it at other data is an edit."""
        real, named = os.path.realpath(file), os.path.abspath(file)
        return named if named.startswith(self._checkout) and os.path.realpath(named) == real else real

    def _in_checkout(self, files: Any, resolve: Callable[[str], str]) -> list[str]:
        candidates = (
            file for file in files if isinstance(file, str) and not file.startswith(self._installed)
        )
        resolved = {resolve(file) for file in candidates if "\0" not in file}
        return sorted(file for file in resolved if file.startswith(self._checkout))
