"""The builds that are kept, most recently used first."""

import os
import shutil
from pathlib import Path

from asv_adapter.builds.layout import read_note, write_note
from asv_adapter.builds.trees import walk

DEFAULT_BUILDS = 32
MAX_BYTES = 4 << 30


class BuildCache:
    """A folder for each build. One without its note is the remains of a failed or killed build."""

    def __init__(self, folder: Path, builds: int) -> None:
        self._folder = folder
        self._builds = builds

    def entry(self, key: str) -> Path:
        return self._folder / key

    def holds(self, key: str) -> bool:
        return bool(read_note(self._note(key)))

    def latest(self) -> Path | None:
        return next((self.entry(key) for key in self._by_recency()), None)

    def discard(self, key: str) -> None:
        self._note(key).unlink(missing_ok=True)
        shutil.rmtree(self.entry(key), ignore_errors=True)

    def keep(self, key: str) -> None:
        if self.holds(key):
            os.utime(self._note(key))
            return
        size = sum(entry.stat(follow_symlinks=False).st_size for _, entry in walk(self.entry(key)))
        write_note(self._note(key), bytes=size)
        kept: set[str] = set()
        total = 0
        for recent in self._by_recency()[: self._builds]:
            total += read_note(self._note(recent)).get("bytes", 0)
            # Keep two whatever their size, or a comparison would rebuild at every switch.
            if total <= MAX_BYTES or len(kept) < 2:
                kept.add(recent)
        for old in set(os.listdir(self._folder)) - kept:
            self.discard(old)

    def _note(self, key: str) -> Path:
        return self.entry(key) / "kept.json"

    def _by_recency(self) -> list[str]:
        notes = sorted(self._folder.glob("*/kept.json"), key=lambda note: -note.stat().st_mtime_ns)
        return [note.parent.name for note in notes]
