"""Import hooks of a worker."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Collection, Mapping
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

Patch = Callable[[Any], None]


def is_within(path: str, folder: str) -> bool:
    return (os.path.realpath(path) + os.sep).startswith(os.path.realpath(folder).rstrip(os.sep) + os.sep)


class _HostPackage:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "asv_adapter":
            return None
        return PathFinder.find_spec(name, [os.path.dirname(os.path.dirname(os.path.dirname(__file__)))])


def offer_asv_adapter() -> None:
    """Let suites import our benchmark API, unless the environment has a copy of its own."""
    sys.meta_path.append(_HostPackage())


class _Patcher:
    def __init__(self, patches: Mapping[str, Patch]) -> None:
        self._patches = patches

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._patches:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_patch(module: ModuleType) -> None:
                execute(module)
                self._patches[name](module)

            loader.exec_module = execute_and_patch
        return spec


def patch_when_imported(patches: Mapping[str, Patch]) -> None:
    for name in patches.keys() & sys.modules.keys():
        patches[name](sys.modules[name])
    sys.meta_path.insert(0, _Patcher(patches))


class _InstalledFirst:
    def __init__(self, checkout: str, packages: Collection[str], siblings: str | None) -> None:
        self._checkout, self._packages, self._siblings = checkout, packages, siblings
        self._shadowing: dict[str, bool] = {}

    def _shadows(self, entry: str) -> bool:
        if entry not in self._shadowing:
            # asv's environments usually sit inside the checkout.
            installed = any(is_within(entry, prefix) for prefix in (sys.prefix, sys.base_prefix))
            self._shadowing[entry] = is_within(entry, self._checkout) and not installed
        return self._shadowing[entry]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if path is not None or name in sys.builtin_module_names:
            return None
        checkout = [entry for entry in sys.path if self._shadows(entry)]
        if name not in self._packages:
            checkout = [entry for entry in checkout if entry != self._siblings]
        if PathFinder.find_spec(name, checkout) is None:
            return None
        spec = PathFinder.find_spec(name, [entry for entry in sys.path if not self._shadows(entry)])
        if spec is None and name in self._packages:
            message = (
                f"This commit does not install {name!r}; the working tree's copy is not measured instead"
            )
            raise ModuleNotFoundError(message, name=name)
        return spec


def prefer_installed(checkout: str, packages: Collection[str], siblings: str | None) -> None:
    """Keep the working tree from shadowing the commit, even where a suite edits sys.path.

    Otherwise every commit would measure the same code. Helpers in the folder `siblings` still
    come first, as they do in a direct run.
    """
    sys.meta_path.insert(0, _InstalledFirst(checkout, packages, siblings))
