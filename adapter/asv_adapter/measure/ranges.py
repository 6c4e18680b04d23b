"""Which commits a RANGE means, and in which order a sweep takes them."""

from collections import deque
from collections.abc import Sequence

from asv_adapter.errors import UserError
from asv_adapter.project.project import Project
from asv_adapter.store import layout


def commits_of(project: Project, spec: str, machine: str | None = None) -> list[str]:
    """Oldest first. `NEW` is what follows the last commit that has a result, on `machine` if one is given."""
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
