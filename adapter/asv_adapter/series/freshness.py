"""Whether the catalog still describes a suite as the working tree has it."""

import ast
import hashlib
from collections.abc import Sequence

from asv_adapter.guest.syntax import canonical
from asv_adapter.project.project import Project
from asv_adapter.project.settings import Suite
from asv_adapter.records import digest
from asv_adapter.series.catalog import Catalog, SuiteState


def state_of(project: Project, suite: Suite, files: Sequence[str]) -> SuiteState:
    """A digest of all that decides which methods the suite has in the working tree, and their versions."""
    if suite.handwritten:
        files = [project.relative(path) for path in project.handwritten_files()]
    paths = (project.root / name for name in files)
    texts = [
        hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
        for path in paths
        if path.is_file()
    ]
    chosen = [
        (o.match.pattern, o.version, o.keep_history)
        for o in project.settings.overrides
        if o.version or o.keep_history
    ]
    return SuiteState(list(files), digest(texts, settings_of(suite), chosen))


def is_catalogued(project: Project, catalog: Catalog, suite: Suite) -> bool:
    """Whether the catalog's methods of the suite can be trusted without loading it."""
    listed = catalog.suites.get(suite.key)
    return listed is not None and listed == state_of(project, suite, listed.files)


def settings_of(suite: Suite) -> list[object]:
    given = [suite.args, sorted(suite.env.items()), sorted(suite.constructor.items())]
    return list(given) if any(given) else []


class Setups:
    """`SUITE:CONFIG`, a digest of each as they are now, for `MethodRun.setup`."""

    def __init__(self, project: Project, catalog: Catalog) -> None:
        self._project, self._catalog = project, catalog
        self._known: dict[tuple[str, ...], str] = {}

    def __call__(self, key: str) -> str:
        suite, listed = self._project.suites.get(key), self._catalog.suites.get(key)
        if suite is None:
            return ""
        files = listed.files if listed else [suite.path] if suite.path else []
        if (key, *files) not in self._known:
            self._known[key, *files] = (
                f"{state_of(self._project, suite, files).digest}:{digest(self._project.conf)}"
            )
        return self._known[key, *files]


def fingerprints(project: Project, files: Sequence[str]) -> list[str]:
    """`name digest` for each statement of these modules and their classes, to compare two edits by."""
    found = set()
    for name in files:
        try:
            body = ast.parse((project.root / name).read_bytes()).body
        except (OSError, SyntaxError, ValueError, RecursionError):
            continue
        for node in (
            inner for outer in body for inner in (outer.body if isinstance(outer, ast.ClassDef) else [outer])
        ):
            found.add(f"{getattr(node, 'name', '')} {digest(canonical(node), length=6)}")
    return sorted(found)
