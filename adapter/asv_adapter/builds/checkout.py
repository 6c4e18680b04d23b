"""A private checkout that borrows the repository's objects."""

import re
import shutil
from pathlib import Path

from asv import util

from asv_adapter.builds.failures import summary
from asv_adapter.builds.programs import Programs
from asv_adapter.builds.submodules import Submodules
from asv_adapter.errors import BuildError, UserError

# `git checkout --force` reports a file that it could not read or write, and yet may exit with 0.
_LEFT_OUT = re.compile(r"^error: (unable to|invalid object)", re.MULTILINE)
_BAD_NAME = re.compile(r"^error: invalid path|File name too long", re.MULTILINE)


class Checkout:
    """Rewrites only the files that differ between commits, so incremental builds stay right."""

    def __init__(self, folder: Path, programs: Programs) -> None:
        self._folder = folder
        self._programs = programs
        self._submodules = Submodules(folder, self._git)
        self._repository: Path | None = None
        self._is_partial = False
        self._staged_submodules: list[str] = []
        self._built_in = False
        self.missing_submodules: list[str] = []

    def switch(self, repository: Path, commit: str) -> None:
        try:
            try:
                self._switch(repository, commit)
            except util.ProcessError:
                # A kill can leave a lock or half an index behind.
                shutil.rmtree(self._folder)
                self._repository, self._staged_submodules, self.missing_submodules = None, [], []
                self._switch(repository, commit)
        except util.ProcessError as error:
            if _BAD_NAME.search(error.stderr):
                raise BuildError(
                    "This commit has a file name that git refuses.", summary(error), despite_submodules=True
                ) from error
            remedy = (
                "This is a partial clone: check that its remote can be reached, and run again."
                if self._is_partial
                else "Check the disk, and run `git fsck` there to see whether objects are missing."
            )
            raise UserError(
                f"git cannot check it out from {repository}: {summary(error)}\n{remedy}"
            ) from error

    def _switch(self, repository: Path, commit: str) -> None:
        if not self._repository:
            self._attach(repository)
        if self._is_partial:
            self._fetch_files(repository, commit)
        self._git(self._folder, "checkout", "--quiet", "--force", "--detach", commit)
        self._git(self._folder, "clean", "-ffdxq")
        # Git's submodule commands cost more than all the rest of a switch, so run them only on a change.
        has_submodules = (self._folder / ".gitmodules").exists()
        staged = self._git(self._folder, "ls-files", "--stage").splitlines() if has_submodules else []
        submodules = [line for line in staged if line.startswith("160000") or line.endswith("\t.gitmodules")]
        if submodules != self._staged_submodules:
            self._staged_submodules = []
            self.missing_submodules = self._submodules.reset(repository) if submodules else []
            self._staged_submodules, self._built_in = submodules, False

    def prepare_for_a_build(self) -> None:
        if self._built_in and self._staged_submodules and self._repository:
            self.missing_submodules = self._submodules.reset(self._repository)
        self._built_in = True

    def _fetch_files(self, repository: Path, commit: str) -> None:
        """Have the repository fetch what it lacks of a commit: only it has the remote and the credentials."""
        try:
            self._git(self._folder, "rev-list", "--objects", "--quiet", "--no-walk", commit)
        except util.ProcessError:
            # A diff against nothing needs every file, and git fetches those in one batch.
            empty = self._git(self._folder, "hash-object", "-t", "tree", "/dev/null").strip()
            diff = ["git", "diff-tree", "-r", "--shortstat", empty, commit]
            self._programs.run(diff, repository, GIT_TERMINAL_PROMPT="0")

    def _attach(self, repository: Path) -> None:
        """Unlike a clone, this sees later tags, and every commit of a shallow or detached repository."""
        self._folder.mkdir(parents=True, exist_ok=True)
        query = ["git", "rev-parse", "--git-common-dir", "--show-object-format"]
        common, object_format = self._programs.run(query, repository).splitlines()
        source, private = repository / common, self._folder / ".git"
        if (private / "reftable").exists():
            shutil.rmtree(private)  # That format ignores the packed-refs that we write.
        if not private.exists():
            self._git(self._folder, "init", "--quiet", "--template=", f"--object-format={object_format}")
            self._git(self._folder, "remote", "add", "origin", str(repository))
        (private / "objects" / "info").mkdir(parents=True, exist_ok=True)
        (private / "objects" / "info" / "alternates").write_bytes(bytes(source / "objects") + b"\n")
        tags = ["git", "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"]
        (private / "packed-refs").write_text(self._programs.run(tags, repository), encoding="utf-8")
        (private / "shallow").unlink(missing_ok=True)
        if (source / "shallow").exists():
            shutil.copyfile(source / "shallow", private / "shallow")
        self._repository, self._is_partial = repository, any(source.glob("objects/pack/*.promisor"))

    def _git(self, folder: Path, *arguments: str) -> str:
        argv = ["git", "-c", "core.hooksPath=/dev/null", "-c", "protocol.file.allow=always", *arguments]
        output, errors = self._programs.run_for_both_streams(
            argv,
            folder,
            # Without the ceiling, a damaged checkout would send git up to the user's repository.
            GIT_CEILING_DIRECTORIES=str(folder.resolve().parent),
            GIT_DEFAULT_REF_FORMAT="files",
            GIT_TERMINAL_PROMPT="0",
            LC_ALL="C",
        )
        if _LEFT_OUT.search(errors):
            raise util.ProcessError(argv, 1, output, errors)
        return output
