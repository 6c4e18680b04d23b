"""The settings and limits under which any suite's process is started."""

import os
from pathlib import Path

from asv_adapter.builds.build import Build
from asv_adapter.builds.unpacking import SOURCE_ROOTS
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
    guard = _guard_spec(project, helpers, build) if build.commit else None
    return {"checkout": str(checkout_of(project)), "helpers": helpers and str(helpers), "guard": guard}


def _guard_spec(project: Project, siblings: Path | None, build: Build) -> dict[str, object]:
    tree = (project.root / project.conf.get("repo", ".")).resolve()
    if not tree.is_dir():  # A URL. The config may still sit in a clone of it.
        tree = next((f for f in (project.root, *project.root.parents) if (f / ".git").exists()), project.root)
    roots = {tree / (project.conf.get("repo_subdir") or "") / name for name in ("", *SOURCE_ROOTS)}
    # An old commit may install the project under another name, or not at all.
    named = str(project.conf.get("project", "")).lower().replace("-", "_")
    in_tree = {named} if any((root / named / "__init__.py").is_file() for root in roots) else set()
    # asv imports the benchmarks from the working tree, even if the project installs them too.
    packages = (build.packages | in_tree) - {"", project.benchmark_dir.name}
    sources = {root / name for root in roots for name in packages}
    helpers = siblings
    for source in [source for source in sources if siblings and siblings.is_relative_to(source)]:
        if source.name.lower() != named and len(packages) > 1:
            sources.remove(source)  # Such as `tests`, which is installed only by the way.
        elif source == siblings:
            helpers = None  # The suite sits among the project's own modules.
    return {
        "working_tree": str(tree),
        "packages": sorted(packages),
        "sources": sorted(map(str, sources)),
        "siblings": siblings and str(siblings),
        "helpers": helpers and str(helpers),
    }


def words_of(suite: Suite) -> set[str]:
    """The strings in a suite's settings, any of which may name a data file."""
    texts = [*suite.args, *suite.env.values(), *suite.constructor.values(), suite.cwd]
    return {QUOTE + part for text in texts if isinstance(text, str) for part in text.split("=")}
