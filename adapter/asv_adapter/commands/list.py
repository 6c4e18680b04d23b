import re
from pathlib import Path

import click

from asv_adapter.commands import options
from asv_adapter.errors import Exit


@click.command("list")
@options.bench
@options.config
def command(patterns: tuple[re.Pattern[str], ...], config: Path | None) -> Exit:
    """Show the methods, with their series, units and directions.

    It imports no suite. A method's series are known once it has run.
    """
    from asv_adapter.measure.listing import listed_methods
    from asv_adapter.project.project import Project
    from asv_adapter.report import run as report
    from asv_adapter.series.selection import Selection

    selection = Selection(patterns)
    blocks = [report.method(*listed) for listed in listed_methods(Project.load(config), selection)]
    if not blocks:
        raise selection.nothing_selected()
    click.echo("\n".join(blocks))
    return Exit.DONE
