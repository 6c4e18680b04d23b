"""The settings and limits under which any suite's process is started."""

from pathlib import Path

from asv_adapter.builds.build import Build
from asv_adapter.project.settings import Suite

MAX_OUTPUT_BYTES = 64 * 2**20
TOO_MUCH_OUTPUT = (
    f"It printed more than {MAX_OUTPUT_BYTES >> 20} MiB, which distorts its timings. Make it print less."
)


def timeout_reason(timeout_s: float) -> str:
    return f'It did not finish in {timeout_s:g} s. If it needs longer, raise "timeout" in asv.conf.json.'


def expand(text: str, build: Build, project_root: Path) -> str:
    """Fill in the two placeholders. Any other brace is the user's own text."""
    return text.replace("{env_dir}", str(build.env_dir)).replace("{conf_dir}", str(project_root))


def suite_environ(suite: Suite, build: Build, project_root: Path) -> dict[str, str]:
    return {**build.environ, **{key: expand(value, build, project_root) for key, value in suite.env.items()}}
