"""Import hooks of a worker, and the check that the code it measured was the commit's."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

Patch = Callable[[Any], None]
_SUITE_NAMES = ("__main__", "__mp_main__")


def is_within(path: str, folder: str) -> bool:
    return (os.path.realpath(path) + os.sep).startswith(os.path.realpath(folder).rstrip(os.sep) + os.sep)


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


class CommitGuard:
    """Keeps the working tree from shadowing the commit, even where a suite edits sys.path.

    Otherwise every commit would measure the same code. Helpers in the folder `siblings` still come
    first, as they do in a direct run. No hook sees every way to load a file, so `failure` checks afterwards.
    """

    def __init__(self, checkout: str, packages: Collection[str], siblings: str | None) -> None:
        self._checkout, self._packages, self._siblings = checkout, packages, siblings
        # asv's environments usually sit inside the checkout. In a container, the checkout may be in /usr.
        self._prefixes = tuple(
            os.path.join(prefix, "lib" if is_within(checkout, prefix) else "").rstrip(os.sep) + os.sep
            for prefix in (sys.prefix, sys.base_prefix)
        )
        self._shadowing: dict[str, bool] = {}

    def _shadows(self, entry: str) -> bool:
        folder = os.path.abspath(entry)
        if folder not in self._shadowing:
            self._shadowing[folder] = (
                not (folder + os.sep).startswith(self._prefixes)
                and is_within(folder, self._checkout)
                and not any(is_within(folder, prefix) for prefix in self._prefixes)
            )
        return self._shadowing[folder]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        is_projects = name.partition(".")[0] in self._packages
        # A namespace package's path follows sys.path, so its modules need the same care as the top level.
        if (path is not None and not is_projects) or name in sys.builtin_module_names:
            return None
        entries = [entry for entry in (sys.path if path is None else path) if isinstance(entry, str)]
        checkout = [e for e in entries if self._shadows(e) and (is_projects or e != self._siblings)]
        if not checkout or PathFinder.find_spec(name, checkout) is None:
            return None
        spec = PathFinder.find_spec(name, [entry for entry in entries if not self._shadows(entry)])
        if spec is None and is_projects:
            message = (
                f"This commit does not install {name!r}; the working tree's copy is not measured instead"
            )
            raise ModuleNotFoundError(message, name=name)
        return spec

    def _from_working_tree(self) -> Iterator[tuple[str, str]]:
        """The name and file of each such module of the project, under whatever name it was imported."""
        for name, module in list(sys.modules.items()):
            try:
                # Not getattr: that would wake TensorFlow's lazy modules.
                file = object.__getattribute__(module, "__dict__").get("__file__")
            except AttributeError:
                continue
            if not isinstance(file, str) or file.startswith(self._prefixes) or name in _SUITE_NAMES:
                continue
            if not self._shadows(os.path.dirname(file)) or not os.path.isfile(file):
                continue
            relative = os.path.relpath(os.path.realpath(file), os.path.realpath(self._checkout))
            top = relative.removeprefix(f"src{os.sep}").split(os.sep)[0].partition(".")[0]
            is_helper = self._siblings is not None and is_within(file, self._siblings)
            if name.partition(".")[0] in self._packages or (top in self._packages and not is_helper):
                yield name, relative

    def failure(self) -> dict[str, str] | None:
        """The outcome of an execution that had some of the project's code from the working tree."""
        found = sorted(self._from_working_tree())
        if not found:
            return None
        name = found[0][0] if found[0][0].replace(".", "_").isidentifier() else found[0][1]
        return {
            "status": "failed",
            "reason": f"It took the module {name} from the working tree, and not from the commit.",
            "message": f"Loaded from the working tree: {', '.join(file for _, file in found[:10])}\n"
            "Import the project's modules by the names under which it installs them, and not by their paths.",
        }


def guard_commit(spec: Mapping[str, Any]) -> CommitGuard | None:
    """None where nothing is built, since the working tree is then what is measured."""
    if not spec["built"]:
        return None
    guard = CommitGuard(spec["checkout"], frozenset(spec["packages"]), spec["helpers"])
    sys.meta_path.insert(0, guard)
    return guard
