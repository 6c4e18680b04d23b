"""The samples of an unfinished bisection.

A search depends on nothing but its samples, so replaying them brings it back to where it stopped.
"""

import json
import time
from collections import deque
from pathlib import Path
from typing import Any, NamedTuple

from asv_adapter.analysis.trials import Observation
from asv_adapter.files import write_atomically
from asv_adapter.records import Direction, Series

VERSION = 1
SHARE_OF_TIME = 0.02


class Trial(NamedTuple):
    method: str | None
    observation: Observation
    executions: int
    failure: str


class SearchLog:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.records: list[Trial] = []
        self._waiting: deque[Trial] = deque()
        self._setup: str | None = None
        self._next_save_s = 0.0

    def load(self, setup: str) -> int:
        """Queue the stored samples if they come from the same benchmarks and settings, and count them."""
        try:
            data = json.loads(self.path.read_bytes())
            if (data["version"], data["setup"]) == (VERSION, setup):
                known = [
                    Series(*fields)._replace(direction=Direction(fields[4])) for fields in data["series"]
                ]
                self._waiting = deque(_decode(fields, known) for fields in data["records"])
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            pass  # The store has its own copy of the samples, so starting afresh costs only time.
        return len(self._waiting)

    def replay(self, commit: str, method: str | None) -> Observation | None:
        """The next stored sample, for as long as the search asks for what it asked before."""
        if self._waiting and (self._waiting[0].observation.commit, self._waiting[0].method) == (
            commit,
            method,
        ):
            self.records.append(self._waiting.popleft())
            return self.records[-1].observation
        self._waiting.clear()
        return None

    def add(self, record: Trial, setup: str) -> None:
        self.records.append(record)
        self._setup = setup
        if time.monotonic() >= self._next_save_s:
            self.save()

    def save(self) -> None:
        if self._setup is None:
            return
        started = time.monotonic()
        numbers: dict[Series, int] = {}
        records = [_encode(record, numbers) for record in self.records]
        data = {"version": VERSION, "setup": self._setup, "series": list(numbers), "records": records}
        write_atomically({self.path: json.dumps(data).encode()})
        # The file is rewritten whole, so a long one is saved less often.
        self._next_save_s = started + (time.monotonic() - started) / SHARE_OF_TIME


def _encode(record: Trial, numbers: dict[Series, int]) -> list[Any]:
    found = record.observation
    values = [[numbers.setdefault(series, len(numbers)), value] for series, value in found.values.items()]
    return [found.commit, record.method, values, found.build, found.at_s, found.took_s, *record[2:]]


def _decode(fields: list[Any], known: list[Series]) -> Trial:
    commit, method, numbered, build, at_s, took_s, executions, failure = fields
    values = {known[number]: float(value) for number, value in numbered}
    return Trial(
        method, Observation(commit, values, build, float(at_s), float(took_s)), int(executions), str(failure)
    )
