"""What `-b` and `--shard` select."""

import functools
import re
from collections.abc import Callable, Sequence

from asv_adapter.analysis.shards import shard_of
from asv_adapter.errors import UserError
from asv_adapter.records import Method, Series
from asv_adapter.report.cells import one_line
from asv_adapter.series.translation import Translator


def _finds(pattern: re.Pattern[str], name: str) -> bool:
    """As a regex, or as text pasted from our output: the regex `track_p(1)` does not match itself."""
    if pattern.pattern in name or pattern.search(name):
        return True
    # Control characters are printed as spaces.
    return not name.isprintable() and (printed := one_line(name)) != name and _finds(pattern, printed)


class Selection:
    def __init__(self, patterns: Sequence[re.Pattern[str]]) -> None:
        self.patterns = patterns
        self.share: Callable[[str], bool] | None = None
        """Narrows the selection to this host's part of the work."""

    def keep_shard(self, number: int, count: int) -> None:
        self.share = functools.cache(lambda method_id: shard_of([method_id], count)[method_id] == number - 1)

    def _matches(self, *names: str) -> bool:
        return not self.patterns or any(_finds(pattern, name) for pattern in self.patterns for name in names)

    def has_series(self, series: Series) -> bool:
        return self._matches(series.method, series.name, series.title)

    def has_method(self, method: Method, translator: Translator) -> bool:
        return (not self.share or self.share(method.id)) and self._matches_method(method, translator)

    def _matches_method(self, method: Method, translator: Translator) -> bool:
        if self._matches(method.id):
            return True
        return any(self.has_series(slot.series) for slot in translator.known_slots(method))

    def has_other_shares(self, translator: Translator) -> bool:
        known = translator.catalog.methods.values()
        return bool(self.share) and any(self._matches_method(k.method, translator) for k in known)

    def nothing_selected(self) -> UserError:
        if not self.patterns:
            return UserError(
                "The suites have no benchmark methods. Add one with `asv-adapter init SUITE...`."
            )
        return UserError(
            f"-b {' -b '.join(repr(pattern.pattern) for pattern in self.patterns)} selects nothing. "
            "`asv-adapter list` shows the names. "
            "An entry's own name can be selected once its method has run."
        )
