"""The stored results that a command's options select."""

import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial

from asv_adapter.project.project import Project
from asv_adapter.records import Measurement, Origin, Result, Series
from asv_adapter.series.selection import Selection
from asv_adapter.store import layout, sidecar
from asv_adapter.store.reading import read_results


@dataclass
class StoredHistory:
    project: Project
    selection: Selection
    machine: str | None = None
    environment: str | None = None
    python: str | None = None
    _series: dict[Series, Series | None] = field(default_factory=dict)

    def results(self, commits: Collection[str] | None = None, values_only: bool = False) -> Iterator[Result]:
        found = read_results(self.project.results_dir, commits, partial(print, file=sys.stderr), values_only)
        return (result for result in found if self._is_chosen(result.origin))

    def _is_chosen(self, origin: Origin) -> bool:
        spellings = (None, origin.environment, f"{origin.environment.partition('-')[0]}:{origin.python}")
        return (
            self.machine in (None, origin.machine)
            and self.environment in spellings
            and self.python in (None, origin.python)
        )

    def series(self, stored: Series) -> Series | None:
        """With its configured direction, which asv's files may lack. None if it is not selected."""
        if stored not in self._series:
            direction = self.project.settings.setting("direction", stored) or stored.direction
            self._series[stored] = (
                stored._replace(direction=direction) if self.selection.has_series(stored) else None
            )
        return self._series[stored]

    def selected(self, result: Result) -> list[Measurement]:
        return [
            found._replace(series=series)
            for found in result.measurements
            if (series := self.series(found.series))
        ]

    def build_of(self, result: Result) -> str | None:
        """The digest of the files that were installed, where it was recorded."""
        commit, _, machine, environment = result.origin[:4]
        for prefix in (commit, commit[:8]):
            path = sidecar.path_for(
                layout.result_path(self.project.results_dir, machine, prefix, environment)
            )
            if path.exists():
                return sidecar.read_header(path).build
        return None
