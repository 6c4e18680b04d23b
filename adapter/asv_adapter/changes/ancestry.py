"""The lines of commits that comparing and bisecting follow."""

from asv_adapter.errors import UserError
from asv_adapter.project.git import Git


def merge_base(git: Git, first: str, second: str) -> str | None:
    try:
        return git.output("merge-base", first, second)
    except UserError:
        return None


def two_commits(git: Git, revisions: tuple[str, ...]) -> tuple[str, str]:
    """The old and the new commit of `A B`, `A..B`, or `A...B`, which starts at their merge base."""
    dots = "..." if "..." in revisions[0] else ".."
    names = revisions[0].split(dots) if len(revisions) == 1 else revisions
    if len(names) != 2 or any(".." in name for name in names):
        raise UserError(
            f"{' '.join(revisions)!r} does not name two commits. Write them as A..B, such as v1.0..main."
        )
    old, new = (git.resolve(name or "HEAD") for name in names)
    base = merge_base(git, old, new) if dots == "..." else old
    if base is None:
        remedy = "Fetch the whole history: `git fetch --unshallow`, or `fetch-depth: 0` in GitHub Actions."
        raise UserError(
            f"The two sides of {revisions[0]} have no common ancestor here. "
            + (remedy if git.is_shallow() else "Write A..B to take them as they are.")
        )
    return base, new


def line_between(git: Git, old: str, new: str) -> list[str]:
    """From `old` to `new`, each a parent of the next, by first parents where those lead to `old`."""
    listed = git.output("rev-list", "--ancestry-path", "--parents", f"{old}..{new}", "--")
    parents = {commit: rest for commit, *rest in map(str.split, listed.splitlines())}
    if not parents:
        raise UserError(
            f"{old[:10]} is not an earlier ancestor of {new[:10]}. Put the older commit first, even for "
            "an improvement, or write A...B to start at their merge base."
        )
    line = [new]
    while line[-1] != old:
        line.append(next(parent for parent in parents[line[-1]] if parent == old or parent in parents))
    return line[::-1]


def merged_lines(git: Git, parent: str, commit: str) -> list[list[str]]:
    """The branches that `commit` merged into `parent`, each from its fork point."""
    tips = (tip for tip in git.parents(commit) if tip != parent)
    forks = ((merge_base(git, parent, tip), tip) for tip in tips)
    return [line_between(git, fork, tip) for fork, tip in forks if fork and fork != tip]
