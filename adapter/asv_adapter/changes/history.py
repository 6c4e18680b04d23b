"""The stored results that a command's options select."""

import sys
from collections.abc import Collection, Iterator
from functools import partial

from asv_adapter.changes.edits import Edits
from asv_adapter.project.project import Project
from asv_adapter.records import Measurement, Origin, Series
from asv_adapter.series.selection import Selection
from asv_adapter.store.reading import Reader
from asv_adapter.store.result import StoredResult


class StoredHistory:
    def __init__(
        self,
        project: Project,
        selection: Selection,
        machine: str | None = None,
        environment: str | None = None,
        python: str | None = None,
    ) -> None:
        self.project, self._selection = project, selection
        self._machine, self._environment, self._python = machine, environment, python
        self.reader = Reader.of(project, partial(print, file=sys.stderr))
        self.edits = Edits(project, self.reader.present)
        self._series: dict[Series, Series | None] = {}

    def results(
        self, commits: Collection[str] | None = None, evidence: bool = False
    ) -> Iterator[StoredResult]:
        return (result for result in self.reader.results(commits, evidence) if self._is_chosen(result.origin))

    def _is_chosen(self, origin: Origin) -> bool:
        spellings = (None, origin.environment, f"{origin.environment.partition('-')[0]}:{origin.python}")
        return (
            self._machine in (None, origin.machine)
            and self._environment in spellings
            and self._python in (None, origin.python)
        )

    def series(self, stored: Series) -> Series | None:
        """With its configured direction, which asv's files may lack. None if it is not selected."""
        if stored not in self._series:
            direction = self.project.settings.setting("direction", stored) or stored.direction
            self._series[stored] = (
                stored._replace(direction=direction) if self._selection.has_series(stored) else None
            )
        return self._series[stored]

    def selected(self, result: StoredResult) -> list[Measurement]:
        return [
            found._replace(series=series)
            for found in result.measurements
            if (series := self.series(found.series))
        ]

    def edited_files(self, method_id: str, old: StoredResult, new: StoredResult) -> list[str]:
        """The benchmark's own files that differ between the two results."""
        in_source = self.edits.to_source(method_id, old.origin.commit, new.origin.commit)
        before, after = (result.summary_of(method_id) for result in (old, new))
        return in_source + (self.edits.to_inputs(before, after) if before and after else [])
