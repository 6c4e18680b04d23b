"""Import hooks of a worker."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Mapping
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

Patch = Callable[[Any], None]


class _HostPackage:
    def __init__(self, scratch: str) -> None:
        self._links = os.path.join(scratch, "path")

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "asv_adapter":
            return None
        package = os.path.dirname(os.path.dirname(__file__))
        # A child that multiprocessing spawns gets sys.path, but no hooks. The folder that holds the
        # package will not do there, since it has all of the host's other packages too.
        with contextlib.suppress(OSError):  # An earlier process has made it.
            os.mkdir(self._links)
            os.symlink(package, os.path.join(self._links, name))
        sys.path.append(self._links)
        return PathFinder.find_spec(name, [os.path.dirname(package)])


def offer_asv_adapter(scratch: str) -> None:
    """Let suites import our benchmark API, unless the environment has a copy of its own."""
    sys.meta_path.append(_HostPackage(scratch))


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
