"""The settings and limits under which any suite's process is started."""

import os
from pathlib import Path

from asv_adapter.builds.build import Build
from asv_adapter.guest.syntax import QUOTE
from asv_adapter.project.project import Project
from asv_adapter.project.settings import Suite

PROJECT_MARKERS = ("pyproject.toml", "setup.py", ".git")
MAX_OUTPUT_BYTES = 64 * 2**20
TOO_MUCH_OUTPUT = (
    f"It printed more than {MAX_OUTPUT_BYTES >> 20} MiB, which distorts its timings. Make it print less."
)


def timeout_reason(timeout_s: float, setting: str = '"timeout"') -> str:
    return f"It did not finish in {timeout_s:g} s. If it needs longer, raise {setting} in asv.conf.json."


def expand(text: str, build: Build, project_root: Path) -> str:
    """Fill in the two placeholders. Any other brace is the user's own text."""
    return text.replace("{env_dir}", str(build.env_dir)).replace("{conf_dir}", str(project_root))


def suite_environ(suite: Suite, build: Build, project_root: Path) -> dict[str, str]:
    return {**build.environ, **{key: expand(value, build, project_root) for key, value in suite.env.items()}}


def process_name() -> str:
    """For `Execution.process`. Process ids come round again, and repeat from host to host."""
    return os.urandom(4).hex()


def checkout_of(project: Project) -> Path:
    """The working tree that holds the config."""
    local = (project.root / project.conf.get("repo", ".")).resolve()
    return local if project.root.is_relative_to(local) else project.root


def own_folder(project: Project, suite: Suite) -> Path | None:
    """Where a suite keeps its helpers. Beside a project's own files, they cannot be told from its code."""
    if not suite.path:
        return None
    path = (project.root / suite.path).resolve()
    folder = path if suite.handwritten else path.parent
    holds_project = folder.name == "src" or any((folder / marker).exists() for marker in PROJECT_MARKERS)
    return None if holds_project else folder


def commit_spec(project: Project, suite: Suite, build: Build) -> dict[str, object]:
    """What a guest needs to tell the commit's code from the working tree's."""
    helpers = own_folder(project, suite)
    return {
        "checkout": str(checkout_of(project)),
        "helpers": helpers and str(helpers),
        "built": build.commit is not None,
        "packages": sorted(build.packages),
    }


def words_of(suite: Suite) -> set[str]:
    """The strings in a suite's settings, any of which may name a data file."""
    texts = [*suite.args, *suite.env.values(), *suite.constructor.values(), suite.cwd]
    return {QUOTE + part for text in texts if isinstance(text, str) for part in text.split("=")}
