"""Read-only questions to a git repository."""

import os
import shlex
import subprocess
from collections.abc import Collection, Sequence
from pathlib import Path

from asv_adapter.errors import UserError

COMMITS_PER_CALL = 1000


class Git:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._dates_ms: dict[str, int] = {}

    def _run(self, *args: str, stdin: str | None = None) -> subprocess.CompletedProcess[str]:
        # Without this setting, `git status` rewrites the user's index.
        environ = {**os.environ, "GIT_OPTIONAL_LOCKS": "0"}
        argv = ["git", "-C", str(self.path), *args]
        done = subprocess.run(
            argv, env=environ, input=stdin, capture_output=True, encoding="utf-8", errors="replace"
        )
        # Git refuses a repository that another user owns. Callers must not take that for "there is none".
        if done.returncode and "safe.directory" in done.stderr:
            raise UserError(f"git: {done.stderr.strip()}")
        return done

    def output(self, *args: str, stdin: str | None = None) -> str:
        done = self._run(*args, stdin=stdin)
        if done.returncode:
            raise UserError(f"`git {shlex.join(args)}` failed in {self.path}: {done.stderr.strip()}")
        return done.stdout.rstrip("\n")

    def top_level(self) -> Path:
        done = self._run("rev-parse", "--show-toplevel")
        if done.returncode and any((folder / ".git").exists() for folder in (self.path, *self.path.parents)):
            raise UserError(f"git: {done.stderr.strip()}")
        if done.returncode:
            raise UserError(
                f"{self.path} is not in a git repository. Change to your project's checkout, "
                "or run `git init` and make a first commit."
            )
        return Path(done.stdout.rstrip("\n"))

    def find(self, revision: str) -> str | None:
        done = self._run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        return done.stdout.strip() if done.returncode == 0 else None

    def find_all(self, revisions: Sequence[str]) -> list[str | None]:
        """As `find` for each, in one call."""
        questions = "".join(f"{revision}^{{commit}}\n" for revision in revisions)
        answers = self.output("cat-file", "--batch-check=%(objectname)", stdin=questions).splitlines()
        return [None if answer.endswith((" missing", " ambiguous")) else answer for answer in answers]

    def resolve(self, revision: str) -> str:
        commit = self.find(revision)
        if commit is None:
            self.output("rev-parse", "--git-dir")
            remedy = "Check the spelling, or give more digits of the hash."
            if self.is_shallow():
                remedy = "This is a shallow clone: run `git fetch --unshallow`."
            raise UserError(f"{revision!r} names no single commit in {self.path}. {remedy}")
        return commit

    def range(self, spec: str) -> list[str]:
        """The first-parent commits of `A..B` or `X^!`, oldest first. A bare revision is that one commit."""
        try:
            words = shlex.split(spec)
        except ValueError as error:
            raise UserError(f"Cannot read the range {spec!r}: {error}. Write it as A..B.") from None
        if len(words) <= 1:
            if ".." not in spec and not spec.endswith("^!"):
                return [self.resolve(spec)]
            for end in filter(None, spec.removesuffix("^!").replace("...", "..").split("..")):
                self.resolve(end)
        return self.output("rev-list", "--first-parent", "--reverse", *words, "--").split()

    def history(self, revision: str) -> list[str]:
        """The first-parent line that ends at the revision, oldest first."""
        return self.output("rev-list", "--first-parent", "--reverse", self.resolve(revision), "--").split()

    def tagged_commits(self) -> list[str]:
        return self.output("rev-list", "--no-walk", "--tags").split()

    def oldest_first(self, commits: Collection[str]) -> list[str]:
        """Each once, by date, but never before one of its ancestors. They are given as whole hashes."""
        tips, wanted = "".join(f"{commit}\n" for commit in commits), set(commits)
        ancestry = self.output("rev-list", "--date-order", "--reverse", "--stdin", stdin=tips).split()
        return [commit for commit in ancestry if commit in wanted]

    def _show(self, commit: str, placeholder: str) -> str:
        return self.output("rev-list", "-1", f"--format={placeholder}", commit, "--").partition("\n")[2]

    def parents(self, commit: str) -> list[str]:
        return self._show(commit, "%P").split()

    def is_ancestor(self, commit: str, of: str) -> bool:
        return self._run("merge-base", "--is-ancestor", "--end-of-options", commit, of).returncode == 0

    def subject(self, commit: str) -> str:
        return self._show(commit, "%s")

    def date_ms(self, commit: str) -> int:
        """The author's date, as asv takes it."""
        if commit not in self._dates_ms:
            self.load_dates([commit])
        return self._dates_ms[commit]

    def load_dates(self, commits: Sequence[str]) -> None:
        """Ask once for the dates of many commits, given as whole hashes."""
        for start in range(0, len(commits), COMMITS_PER_CALL):
            chunk = commits[start : start + COMMITS_PER_CALL]
            words = self.output("rev-list", "--no-walk", "--format=%at", *chunk, "--").split()
            self._dates_ms |= {
                commit: int(date) * 1000 for commit, date in zip(words[1::3], words[2::3], strict=True)
            }

    def changed_files(self, old: str, new: str) -> list[str]:
        return list(
            filter(None, self.output("diff-tree", "-r", "-z", "--name-only", old, new, "--").split("\0"))
        )

    def content(self, commit: str, name: str) -> str:
        """Empty where the commit has no such file."""
        return self._run("cat-file", "blob", f"{commit}:{name}").stdout

    def tracked_files(self) -> list[str]:
        """Those in and below this folder. There are none outside a repository."""
        return list(filter(None, self._run("ls-files", "-z").stdout.split("\0")))

    def branch(self) -> str:
        """The current branch, or `HEAD` where that is detached."""
        return self._run("symbolic-ref", "--short", "--quiet", "HEAD").stdout.strip() or "HEAD"

    def is_shallow(self) -> bool:
        return self.output("rev-parse", "--is-shallow-repository") == "true"

    def modified_files(self, except_for: Sequence[Path]) -> list[str]:
        """Tracked files that differ from HEAD, other than those at or below the given paths."""
        status = self.output("status", "--porcelain", "-z", "--untracked-files=no", "--no-renames")
        top = self.top_level()
        names = [line[3:] for line in status.split("\0") if line]
        return [name for name in names if not any((top / name).is_relative_to(path) for path in except_for)]
