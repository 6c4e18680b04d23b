"""A checkout's submodules, as far as they can be had."""

import contextlib
import shutil
from collections.abc import Callable, Collection
from pathlib import Path, PurePosixPath

from asv import util

from asv_adapter.errors import UserError

# A submodule below one of these folders is taken to be of no use to the installed code.
_NOT_CODE = {"test", "tests", "testing", "doc", "docs", "example", "examples"}
_REMEDY = "run `git submodule update --init --recursive` in your checkout"


class Submodules:
    def __init__(self, checkout: Path, git: Callable[..., str]) -> None:
        """`git(folder, *arguments)` returns the output, or raises asv's ProcessError."""
        self._checkout = checkout
        self._git = git
        # A fetch that fails can take minutes, so it is tried once for each path and commit.
        self._unfetchable: set[tuple[str, str]] = set()

    def reset(self, repository: Path) -> list[str]:
        """Bring each to its commit, with no other files. Returns the paths of those left empty."""
        if not self._unfetchable:
            with contextlib.suppress(util.ProcessError):
                for name, *rest in (
                    ["sync"],
                    ["update", "--init", "--force"],
                    ["foreach", "git clean -ffdxq"],
                ):
                    self._git(self._checkout, "submodule", name, "--quiet", "--recursive", *rest)
                return []
        return self._reset_each(self._checkout, repository)

    def _reset_each(self, parent: Path, repository: Path) -> list[str]:
        missing = []
        for entry in self._git(parent, "ls-files", "--stage", "-z").split("\0"):
            if entry.startswith("160000"):
                commit, folder = entry.split()[1], parent / entry.partition("\t")[2]
                path = folder.relative_to(self._checkout).as_posix()
                if self._fetch(parent, path, commit) or self._borrow(repository / path, folder, commit):
                    missing += self._reset_each(folder, repository) if (folder / ".git").exists() else []
                else:
                    _empty(folder)  # It may hold another commit's files.
                    missing.append(path)
        return missing

    def _fetch(self, parent: Path, path: str, commit: str) -> bool:
        if (path, commit) in self._unfetchable:
            return False
        folder = self._checkout / path
        name = f":(literal){folder.relative_to(parent)}"
        try:
            self._git(parent, "submodule", "sync", "--quiet", "--", name)
            self._git(parent, "submodule", "update", "--quiet", "--init", "--force", "--", name)
            # With `update = none` in .gitmodules, git leaves it out on purpose.
            if (folder / ".git").exists():
                self._git(folder, "clean", "-ffdxq")
        except util.ProcessError:
            self._unfetchable.add((path, commit))
            return False
        return True

    def _borrow(self, own_copy: Path, folder: Path, commit: str) -> bool:
        """Take it from the user's checkout, which needs no network and no credentials."""
        if not (own_copy / ".git").exists():
            return False
        _empty(folder)
        try:
            self._git(folder, "clone", "--quiet", "--shared", "--no-checkout", str(own_copy), ".")
            self._git(folder, "checkout", "--quiet", "--force", "--detach", commit)
        except util.ProcessError:
            return False
        return True


def _empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)


def is_inside_a_package(path: str, packages: Collection[str]) -> bool:
    """Such a submodule is vendored code. A build succeeds without it, but makes a broken package."""
    parts = PurePosixPath(path).parts
    return any(part in packages for part in parts) and _NOT_CODE.isdisjoint(parts)


def note(path: str) -> str:
    return (
        f"The submodule {path} cannot be fetched, so commits are built without it. "
        f"If the benchmarks need it, {_REMEDY}, "
        "then measure those commits again with `asv-adapter run --force`."
    )


def needed_error(paths: Collection[str], cause: str) -> UserError:
    return UserError(
        f"{cause}\nThe build may need the submodule {', '.join(paths)}, which cannot be fetched. "
        f"Check the network and {_REMEDY}, or leave this commit out of the range."
    )
