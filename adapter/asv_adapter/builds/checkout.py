"""A private checkout that borrows the repository's objects and only ever reads from it."""

import shutil
from pathlib import Path

from asv import util

from asv_adapter.builds.programs import Programs


class Checkout:
    """Rewrites only the files that differ between commits, so incremental builds stay right."""

    def __init__(self, folder: Path, programs: Programs) -> None:
        self._folder = folder
        self._programs = programs
        self._attached = False
        self._submodules: list[str] = []
        self._built_in = False

    def switch(self, repository: Path, commit: str) -> None:
        try:
            self._switch(repository, commit)
        except util.ProcessError:
            # A kill can leave a lock or half an index behind.
            shutil.rmtree(self._folder)
            self._attached, self._submodules = False, []
            self._switch(repository, commit)

    def _switch(self, repository: Path, commit: str) -> None:
        if not self._attached:
            self._attach(repository)
        self._git("checkout", "--quiet", "--force", "--detach", commit)
        self._git("clean", "-ffdxq")
        # Git's submodule commands cost more than all the rest of a switch, so run them only on a change.
        has_submodules = (self._folder / ".gitmodules").exists()
        staged = self._git("ls-files", "--stage").splitlines() if has_submodules else []
        submodules = [line for line in staged if line.startswith("160000") or line.endswith("\t.gitmodules")]
        if submodules != self._submodules:
            self._submodules = []
            self._reset_submodules(submodules)

    def prepare_for_a_build(self) -> None:
        if self._built_in:
            self._reset_submodules(self._submodules)
        self._built_in = True

    def _reset_submodules(self, submodules: list[str]) -> None:
        if submodules:
            self._git("submodule", "sync", "--quiet", "--recursive")
            self._git("submodule", "update", "--quiet", "--init", "--force", "--recursive")
            self._git("submodule", "foreach", "--quiet", "--recursive", "git clean -ffdxq")
        self._submodules, self._built_in = submodules, False

    def _attach(self, repository: Path) -> None:
        """Unlike a clone, this sees later tags, and every commit of a shallow or detached repository."""
        self._folder.mkdir(parents=True, exist_ok=True)
        query = ["git", "rev-parse", "--git-common-dir", "--show-object-format"]
        common, object_format = self._programs.run(query, repository).splitlines()
        source, private = repository / common, self._folder / ".git"
        if not private.exists():
            self._git("init", "--quiet", "--template=", f"--object-format={object_format}")
            self._git("remote", "add", "origin", str(repository))
        (private / "objects" / "info").mkdir(parents=True, exist_ok=True)
        (private / "objects" / "info" / "alternates").write_bytes(bytes(source / "objects") + b"\n")
        tags = ["git", "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"]
        (private / "packed-refs").write_text(self._programs.run(tags, repository), encoding="utf-8")
        (private / "shallow").unlink(missing_ok=True)
        if (source / "shallow").exists():
            shutil.copyfile(source / "shallow", private / "shallow")
        self._attached = True

    def _git(self, *arguments: str) -> str:
        settings = ["-c", "core.hooksPath=/dev/null", "-c", "protocol.file.allow=always"]
        # Without the ceiling, a damaged checkout would send git up to the user's repository.
        ceiling = str(self._folder.resolve().parent)
        return self._programs.run(
            ["git", *settings, *arguments], self._folder, GIT_CEILING_DIRECTORIES=ceiling
        )
