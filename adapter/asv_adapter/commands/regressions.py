"""`asv-adapter regressions`"""

import re
from pathlib import Path

import click

from asv_adapter.commands import options
from asv_adapter.errors import Exit


@click.command("regressions")
@options.bench
@click.option("--all", "everything", is_flag=True, help="List improvements and recovered regressions too.")
@click.option(
    "--format", "form", type=click.Choice(["text", "markdown", "json"], case_sensitive=False), default="text"
)
@options.config
@options.machine
@options.environment
def command(
    patterns: tuple[re.Pattern[str], ...],
    everything: bool,
    form: str,
    config: Path | None,
    machine: str | None,
    environment: str | None,
) -> Exit:
    """List the steps in the stored history, and how to pin each to a commit.

    Measures nothing. Exits 1 if a regression still stands.
    """
    from asv_adapter.analysis.comparison import Verdict
    from asv_adapter.changes.history import StoredHistory
    from asv_adapter.changes.regressions import find_steps
    from asv_adapter.project.project import Project
    from asv_adapter.report.regressions import FORMATS
    from asv_adapter.series.selection import Selection

    steps = find_steps(StoredHistory(Project.load(config), Selection(patterns), machine, environment))
    shown = [
        step
        for step in steps
        if everything or step.is_regression or step.edited or step.verdict is Verdict.CHANGED
    ]
    click.echo(FORMATS[form](shown).encode(errors="replace"))
    if len(shown) < len(steps):
        click.echo(f"Improved or recovered: {len(steps) - len(shown)} more. --all lists them.", err=True)
    return Exit.WORSE if any(step.is_regression for step in steps) else Exit.DONE
