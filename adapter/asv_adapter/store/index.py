"""A cache of what each result's files come to, in the user's cache folder. It can be deleted at any time."""

import contextlib
import sqlite3
import time
from pathlib import Path
from typing import Any

import platformdirs

from asv_adapter import codec
from asv_adapter.records import digest

VERSION = 2
"""Raise it whenever the same files would give other `Contents`, or another view."""
UNUSED_DAYS = 30


class Index:
    """Values by kind and key, each good for one signature of the files. Any fault only makes it miss."""

    def __init__(self, results_dir: Path, read_only: bool = False) -> None:
        folder = platformdirs.user_cache_path("asv-adapter") / "index"
        self._path = folder / f"{digest(str(results_dir.resolve()), VERSION)}.sqlite"
        self._read_only = read_only
        self._database: sqlite3.Connection | None = None
        self._has_failed = False

    def get(self, kind: str, key: str, signature: str, value_type: Any) -> Any:
        query = "SELECT value FROM entries WHERE kind = ? AND key = ? AND signature = ?"
        row = self._execute(query, kind, key, signature) if self._database or self._path.exists() else None
        with contextlib.suppress(*codec.DAMAGE):
            return row and codec.unpack(row[0], value_type)
        return None

    def put(self, kind: str, key: str, signature: str, value: object) -> None:
        if not self._read_only:
            with contextlib.suppress(OverflowError):  # For a whole number of over 64 bits in asv's file.
                self._execute(
                    "REPLACE INTO entries VALUES (?, ?, ?, ?)", kind, key, signature, codec.pack(value)
                )

    def _execute(self, query: str, *values: object) -> Any:
        if self._has_failed:
            return None
        try:
            self._database = self._database or self._connect()
            return self._database.execute(query, values).fetchone()
        except (sqlite3.OperationalError, OSError, UnicodeError):  # Locked, full or read-only.
            self._has_failed = True
        except sqlite3.DatabaseError:
            self._has_failed = True
            self._path.unlink(missing_ok=True)
        return None

    def _connect(self) -> sqlite3.Connection:
        if not self._path.exists():
            self._path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            for other in self._path.parent.iterdir():
                with contextlib.suppress(FileNotFoundError):
                    if time.time() - other.stat().st_mtime > UNUSED_DAYS * 24 * 3600:
                        other.unlink()
        # Under stock asv, the plugin's thread and the main one take turns at it.
        database = sqlite3.connect(self._path, timeout=1, isolation_level=None, check_same_thread=False)
        database.executescript(
            "PRAGMA page_size = 32768; PRAGMA synchronous = OFF; PRAGMA journal_mode = TRUNCATE;"
            "CREATE TABLE IF NOT EXISTS entries (kind, key, signature, value, PRIMARY KEY (kind, key));"
        )
        return database
