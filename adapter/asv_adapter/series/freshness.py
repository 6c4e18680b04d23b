"""Whether the catalog still describes a suite as the working tree has it."""

import hashlib
from collections.abc import Sequence

from asv_adapter.project.project import Project
from asv_adapter.project.settings import Suite
from asv_adapter.series import naming
from asv_adapter.series.catalog import Catalog, Listed


def state_of(project: Project, suite: Suite, files: Sequence[str]) -> Listed:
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
    return Listed(list(files), naming.digest(texts, inputs_of(suite), chosen))


def is_catalogued(project: Project, catalog: Catalog, suite: Suite) -> bool:
    """Whether the catalog's methods of the suite can be trusted without loading it."""
    listed = catalog.suites.get(suite.key)
    return listed is not None and listed == state_of(project, suite, listed.files)


def inputs_of(suite: Suite) -> list[object]:
    given = [suite.args, sorted(suite.env.items()), sorted(suite.constructor.items())]
    return list(given) if any(given) else []
