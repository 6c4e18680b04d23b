from pathlib import Path

import click

from asv_adapter.commands import options
from asv_adapter.errors import Exit


@click.command("merge")
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path))
@options.config
def command(folders: tuple[Path, ...], config: Path | None) -> Exit:
    """Fold other results folders into this one.

    Each DIR is a results folder, or a project that has one. Merging twice, or in another order,
    gives the same. If any results conflict, nothing is stored.
    """
    from asv_adapter.exchange.merging import merge
    from asv_adapter.project.project import Project
    from asv_adapter.report.cells import counted

    project = Project.load(config)
    click.echo(f"Merged {counted(merge(project, folders), 'result')} into {project.results_dir}.", err=True)
    return Exit.DONE
