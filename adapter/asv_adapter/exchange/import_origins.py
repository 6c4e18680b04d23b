"""The commit, machine and environment under which an imported file is stored."""

import contextlib
import functools
import json
import re
import socket
from pathlib import Path
from typing import Any, NamedTuple

from asv_adapter.errors import UserError
from asv_adapter.formats.document import Document
from asv_adapter.project.project import Project
from asv_adapter.records import Origin
from asv_adapter.series import naming
from asv_adapter.store import layout
from asv_adapter.store.contents import DAMAGE, LAST_DATE_MS, ResultFiles

HASH = re.compile(r"[0-9a-f]{7,64}")
NOT_IN_FILE_NAMES = re.compile(r'^\.|[<>:"/\\^|?*&\x00-\x1f\ud800-\udfff]')


class Provenance(NamedTuple):
    """What the user says of the files. It fills their gaps, or with `override` takes precedence."""

    commit: str = ""
    machine: str = ""
    environment: str = ""
    python: str = ""
    date_ms: int = 0
    override: bool = False

    def date_of(self, document: Document) -> int:
        return (self.override and self.date_ms) or document.started_at_ms or self.date_ms


class Origins:
    def __init__(self, project: Project, given: Provenance, notes: list[str]) -> None:
        self._project, self._given, self._notes = project, given, notes
        self._find = functools.cache(project.git.find)
        self._commit_date_ms = functools.cache(project.git.date_ms)
        self._given_commit = given.commit and (self._find(given.commit) or self._unknown(given.commit))
        self._places: dict[tuple[str, str], Origin] = {}

    def of(self, path: Path, document: Document) -> Origin:
        given = self._given
        run_date_ms = given.date_of(document)
        if not 0 <= run_date_ms <= LAST_DATE_MS:
            raise UserError(f"The date in {path} is not in seconds since 1970. Give --date with --override.")
        commit = self._choose("commit", self._commit_in(path, document), self._given_commit)
        if not commit:
            raise UserError(f"{path} does not say which commit was measured. Give --commit REV.")
        if self._find(commit):
            date_ms = self._commit_date_ms(commit)
        elif date_ms := run_date_ms:
            self._notes.append(
                f"The repository lacks commit {commit}. It is stored, and shows once that is fetched."
            )
        else:
            raise UserError(f"The repository lacks commit {commit}, for {path}. Fetch it, or give --date.")
        machine = _file_name(self._choose("machine", document.machine, given.machine))
        environment = self._choose("environment", _file_name(document.environment), given.environment)
        if (machine, environment) not in self._places:
            self._places[machine, environment] = self._place(machine, environment, document)
        return self._places[machine, environment]._replace(commit=commit, date_ms=date_ms)

    def _unknown(self, revision: str) -> str:
        """Only a whole hash can be stored without git's help."""
        return (
            revision
            if HASH.fullmatch(revision) and len(revision) in (40, 64)
            else self._project.git.resolve(revision)
        )

    def _commit_in(self, path: Path, document: Document) -> str:
        text = document.commit.strip().lower()
        if not text or (self._given.override and self._given_commit):
            return ""
        try:
            if not HASH.fullmatch(text):
                raise UserError("A name such as HEAD may have moved since.")
            return self._find(text) or self._unknown(text)
        except UserError as error:
            raise UserError(
                f"{path} gives the commit {document.commit!r:.80}. {error} Or give --commit REV --override."
            ) from None

    def _choose(self, what: str, in_file: str, given: str) -> str:
        if self._given.override and given:
            return given
        if in_file and given and in_file != given:
            self._notes.append(
                f"A file's own {what}, {in_file}, is used in place of {given}. --override reverses that."
            )
        return in_file or given

    def _place(self, machine: str, environment: str, document: Document) -> Origin:
        """As `run` would describe it: the site joins results only where their descriptions agree."""
        name = machine or self._local_machine()["machine"]
        stored = self._stored_places(name)
        if environment in stored:
            return stored[environment]
        if not environment and not self._given.python and len(stored) == 1:
            return next(iter(stored.values()))
        record = self._machine_record(name, document)
        configured = self._configured(environment)
        if not configured:
            # The site tells environments apart by their params alone.
            label = naming.inert(environment)
            return Origin("", 0, name, _file_name(environment), label, {**record, "python": label})
        if len(configured) > 1 or not (environment or self._given.python or len(stored) < 2):
            names = sorted({*stored, *(env.name for env in configured)})
            raise UserError(f"The files name no environment. Give -E with one of: {', '.join(names)}.")
        from asv_adapter.measure.workbench import origin_in

        return stored.get(configured[0].name) or origin_in(configured[0], record, "", 0)

    def _stored_places(self, machine: str) -> dict[str, Origin]:
        """The environments that the machine has results in, from one file of each."""
        places: dict[str, Origin] = {}
        for location in layout.locations(self._project.results_dir / machine):
            ending = location.view.name.partition("-")[2]
            if ending not in places:
                with contextlib.suppress(*DAMAGE):
                    places[ending] = ResultFiles(location).origin
        return {origin.environment: origin for origin in places.values()}

    def _local_machine(self) -> dict[str, str]:
        from asv_adapter.asv_compat import asv_setup  # asv is slow to import, and often not needed.

        return asv_setup.machine_record()

    def _machine_record(self, name: str, document: Document) -> dict[str, str]:
        stored, local = self._project.results_dir / name / layout.MACHINE, Path.home() / ".asv-machine.json"
        for path in (stored, local):
            with contextlib.suppress(*DAMAGE):
                content = json.loads(path.read_bytes())
                record = content if path == stored else content[name]
                return {key: value for key, value in record.items() if key != "version"} | {"machine": name}
        if name == socket.gethostname():
            return {**self._local_machine(), "machine": name}
        return {key: naming.inert(value) for key, value in document.machine_params.items()} | {
            "machine": name
        }

    def _configured(self, environment: str) -> list[Any]:
        """asv's environments that the user may mean. None, for a name that the config does not have."""
        from asv_adapter.measure.workbench import environments

        with contextlib.chdir(Path.cwd()):
            if not environment or ":" in environment:
                return environments(self._project, environment or None, self._given.python or None)
            for python in (None, "same"):
                with contextlib.suppress(UserError):
                    if found := [
                        e for e in environments(self._project, None, python) if e.name == environment
                    ]:
                        return found
        return []


def _file_name(text: str) -> str:
    return NOT_IN_FILE_NAMES.sub("_", text.strip())
