"""Which commits a RANGE means, and in which order a sweep takes them."""

import functools
import sys
from collections import deque
from collections.abc import Sequence

from asv_adapter.errors import UserError
from asv_adapter.project.project import Project
from asv_adapter.store import layout

HASHFILE = "HASHFILE:"


def commits_of(project: Project, spec: str, machine: str | None = None) -> list[str]:
    """Oldest first. `NEW` is what follows the last commit that has a result, on `machine` if one is given."""
    if spec == "TAGS":
        return _among(project, project.git.tagged_commits(), spec, "Tag one, or run `git fetch --tags`.")
    if spec == "EXISTING":
        return _among(project, _with_results(project), spec, "Measure some first, as with `ALL`.")
    if spec.startswith(HASHFILE):
        listed = _listed_in(project, spec.removeprefix(HASHFILE))
        return _among(project, listed, spec, "Give one hash, tag or branch on each line.")
    if spec not in ("ALL", "NEW"):
        commits = project.git.range(spec)
        if not commits:
            raise UserError(
                f"The range {spec} holds no commit. Write it as OLDER..NEWER, which leaves out OLDER."
            )
        return commits
    stored = {location.view.name[:8] for location in layout.locations(project.results_dir / (machine or ""))}
    found: dict[str, None] = {}
    for branch in project.branches:
        history = project.git.history(branch)
        last = max(
            (n for n, commit in enumerate(history) if commit[:8] in stored and spec == "NEW"), default=-1
        )
        found |= dict.fromkeys(history[last + 1 :])
    return list(found)


def _among(project: Project, revisions: Sequence[str], spec: str, remedy: str) -> list[str]:
    """As in asv, a revision that the repository lacks is mentioned and passed over."""
    found = dict(zip(revisions, project.git.find_all(revisions), strict=True))
    if unknown := [revision for revision, commit in found.items() if not commit]:
        more = f" and {len(unknown) - 3} more" if len(unknown) > 3 else ""
        names = ", ".join(f"{revision!r:.80}" for revision in unknown[:3])
        print(f"{spec}: passing over {names}{more}, which the repository lacks.", file=sys.stderr)
    if not any(found.values()):
        raise UserError(f"The range {spec} holds no commit. {remedy}")
    return project.git.oldest_first([commit for commit in found.values() if commit])


def _with_results(project: Project) -> list[str]:
    """On any machine. A log's name starts with the whole hash, and that of asv's file with eight digits."""
    files = ((*location.logs, location.view)[0] for location in layout.locations(project.results_dir))
    return sorted({file.name.partition("-")[0] for file in files})


def _listed_in(project: Project, name: str) -> list[str]:
    path = project.root / name  # asv works from the config's folder.
    try:
        data = _standard_input() if name == "-" else path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path after {HASHFILE}") from None
    return [line.strip() for line in data.decode("utf-8-sig", "replace").splitlines() if line.strip()]


@functools.cache
def _standard_input() -> bytes:
    """It can be read only once, and a range may be asked for again."""
    return sys.stdin.buffer.read()


def evenly_spaced(commits: Sequence[str], count: int) -> list[str]:
    """At most `count` commits, with the newest and, from two on, the oldest."""
    if count >= len(commits):
        return list(commits)
    last = len(commits) - 1
    return [commits[last - round(n * last / max(count - 1, 1))] for n in reversed(range(count))]


def coarse_to_fine(commits: Sequence[str]) -> list[str]:
    """The ends, then the middles of ever smaller gaps, so that stopping early still covers the range."""
    order = [len(commits) - 1, 0][: len(commits)]
    gaps = deque([(0, len(commits) - 1)])
    while gaps:
        low, high = gaps.popleft()
        if high - low > 1:
            order.append(middle := (low + high) // 2)
            gaps += [(middle, high), (low, middle)]
    return [commits[position] for position in order]
