from pathlib import Path

import click

from asv_adapter.commands import options
from asv_adapter.errors import Exit


@click.command("init")
@click.argument("suites", nargs=-1, type=click.Path())
@click.option(
    "--module", "modules", multiple=True, help="A suite that the commit installs, by its module name."
)
@click.option(
    "--binary", "binaries", multiple=True, help="A benchmark program, or the CMake target that builds it."
)
@options.python
@options.config
def command(
    suites: tuple[str, ...],
    modules: tuple[str, ...],
    binaries: tuple[str, ...],
    python: str | None,
    config: Path | None,
) -> Exit:
    """Set up a repository, or add suites to an asv project.

    SUITES are files, folders or quoted patterns. With none, it looks for Benchmark classes and
    Google Benchmark targets. It executes no benchmark, and `import` needs no suite.
    """
    from asv_adapter.onboarding.initialising import Initialiser
    from asv_adapter.report.cells import counted

    initialiser = Initialiser(config)
    project = initialiser.run(suites, modules, binaries, python)
    folder, count = project.relative(project.benchmark_dir), counted(len(project.suites), "suite")
    wrote = f"Wrote {project.path.name} and {folder}/, with {count}."
    commits = "" if project.conf.get("environment_type") == "existing" else " HEAD~3..HEAD"
    step = f"run{commits}" if project.suites else "import FILE... --commit REV"
    click.echo("\n".join([wrote, *initialiser.messages, f"Next: asv-adapter {step}"]), err=True)
    return Exit.DONE
