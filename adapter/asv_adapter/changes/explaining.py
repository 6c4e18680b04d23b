"""Says why a commit is slower: the profile difference, and the files that changed."""

from collections.abc import Callable

from asv_adapter.changes.profiling import NoProfile, record
from asv_adapter.errors import BuildError
from asv_adapter.measure.sampling import Sampler
from asv_adapter.profile.ranking import Explanation
from asv_adapter.profile.recording import Recording, rank
from asv_adapter.records import Series

SAMPLES = 3
"""The fewest executions whose median survives one that was disturbed."""


def explain(sampler: Sampler, parent: str, culprit: str, series: Series) -> Explanation:
    """The bisection stands without a profile, so a failure here becomes the explanation's reason."""
    try:
        return difference(sampler, parent, culprit, series.method, lambda run: run.behind(series.name))
    except (NoProfile, BuildError) as error:
        files = sampler.project.git.changed_files(parent, culprit)
        reason = error.reason if isinstance(error, BuildError) else str(error)
        return Explanation(series.method, parent, culprit, files, reason=reason)


def difference(
    sampler: Sampler,
    old: str,
    new: str,
    method_id: str,
    narrow: Callable[[Recording], Recording],
    samples: int = SAMPLES,
    by_op: bool = False,
) -> Explanation:
    before, after = (
        [narrow(record(sampler, commit, method_id)) for _ in range(samples)] for commit in (old, new)
    )
    files = sampler.project.git.changed_files(old, new)
    return Explanation(method_id, old, new, files, rank(before, after, files, by_op))
