"""Sees to it that the code which a benchmark measures is the commit's.

A worker pool's children run this file by its path, so its top level has no relative imports.
"""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Iterator, Mapping
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

_SUITE_NAMES = ("__main__", "__mp_main__")
_SPAWNERS = ("multiprocessing.spawn", "loky.backend.spawn", "joblib.externals.loky.backend.spawn")
_IN_CHILD = "exec(open(file, 'rb').read()); sys.meta_path.insert(0, CommitGuard(spec))"


def is_within(path: str, folder: str) -> bool:
    return (os.path.realpath(path) + os.sep).startswith(os.path.realpath(folder).rstrip(os.sep) + os.sep)


class CommitGuard:
    """Keeps the working tree from shadowing the commit, even where a suite edits sys.path.

    Otherwise every commit would measure the same code. Helpers in the folder `siblings` still come
    first, as they do in a direct run. No hook sees every way to load a file, so `failure` checks afterwards.
    """

    def __init__(self, spec: Mapping[str, Any]) -> None:
        """suites/launch.py makes the spec."""
        self._spec, checkout = spec, spec["working_tree"]
        self._checkout, self._packages, self._siblings = checkout, set(spec["packages"]), spec["siblings"]
        self._loaded_by_path: dict[str, str] = {}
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

    def note_loads_by_path(self) -> None:
        """Such a module need never enter sys.modules. Ordinary imports do not call this function."""
        original = importlib.util.spec_from_file_location

        def spec_from_file_location(*args: Any, **kwargs: Any) -> ModuleSpec | None:
            spec = original(*args, **kwargs)
            if spec and spec.origin:
                self._loaded_by_path[spec.name] = spec.origin
            return spec

        importlib.util.spec_from_file_location = spec_from_file_location

    def follow_children(self, spawn: Any) -> None:
        """A spawned child gets sys.path and no hooks. It unpickles this data before it imports anything."""
        original = spawn.get_preparation_data

        def get_preparation_data(*args: Any, **kwargs: Any) -> Any:
            entries = [entry for entry in sys.path if isinstance(entry, str) and self._shadows(entry)]
            is_at_risk = any(PathFinder.find_spec(name, entries) for name in self._packages)
            return {**original(*args, **kwargs), **({"commit_guard": self} if is_at_risk else {})}

        spawn.get_preparation_data = get_preparation_data

    def __reduce__(self) -> tuple[Any, ...]:
        return exec, (_IN_CHILD, {"file": __file__, "spec": self._spec})

    def _from_working_tree(self) -> Iterator[tuple[str, str]]:
        """The name and file of each such module of the project, under whatever name it was imported."""
        loaded = [(name, file_of(module)) for name, module in list(sys.modules.items())]
        for name, file in (*loaded, *self._loaded_by_path.items()):
            if not isinstance(file, str) or file.startswith(self._prefixes) or name in _SUITE_NAMES:
                continue
            if not self._shadows(os.path.dirname(file)) or not os.path.isfile(file):
                continue
            real = os.path.realpath(file)
            is_helper = self._spec["helpers"] is not None and is_within(real, self._spec["helpers"])
            is_in_package = any(
                is_within(real, place) or real.startswith(f"{place}.") for place in self._spec["sources"]
            )
            if name.partition(".")[0] in self._packages or (is_in_package and not is_helper):
                yield name, os.path.relpath(real, os.path.realpath(self._checkout))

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


def file_of(module: object) -> object:
    try:
        # Not getattr: that would wake TensorFlow's lazy modules.
        return object.__getattribute__(module, "__dict__").get("__file__")
    except AttributeError:
        return None


def guard_commit(spec: Mapping[str, Any] | None) -> CommitGuard | None:
    """None where nothing is built, since the working tree is then what is measured."""
    from .imports import patch_when_imported

    if spec is None:
        return None
    guard = CommitGuard(spec)
    sys.meta_path.insert(0, guard)
    guard.note_loads_by_path()
    patch_when_imported(dict.fromkeys(_SPAWNERS, guard.follow_children))
    return guard
