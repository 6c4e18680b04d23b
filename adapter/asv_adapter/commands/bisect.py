"""`asv-adapter bisect`"""

import math
from pathlib import Path
from typing import Any

import click

from asv_adapter.commands import options
from asv_adapter.errors import Exit, UserError


@click.command("bisect")
@click.argument("revisions", nargs=-1, required=True, metavar="GOOD..BAD")
@options.bench
@click.option("--explain", is_flag=True, help="Profile each culprit and its parent, and rank what was added.")
@click.option(
    "--format", "form", type=click.Choice(["text", "json", "html"], case_sensitive=False), default="text"
)
@options.time_budget
@click.option(
    "--max-executions",
    type=click.IntRange(min=1),
    default=2000,
    show_default=True,
    metavar="N",
    help="Stop after this many.",
)
@click.option("--restart", is_flag=True, help="Forget an unfinished search of this range.")
@options.config
@options.machine
@options.environment
@options.python
def command(
    revisions: tuple[str, ...],
    explain: bool,
    form: str,
    time_budget: float | None,
    max_executions: int,
    restart: bool,
    config: Path | None,
    **choices: Any,
) -> Exit:
    """Find the commits that changed the series selected with -b.

    Checks that the ends differ, searches through the noise, and confirms each culprit against its
    parent. An unfinished search resumes. Exits 0 on found and on no-change, and 4 on undecided.
    """
    if not choices["patterns"]:
        raise UserError("Name the series to follow with -b. `asv-adapter list` shows them.")
    from asv_adapter.changes import ancestry, bisecting, explaining
    from asv_adapter.measure.sampling import Sampler
    from asv_adapter.project.project import Project
    from asv_adapter.report.bisection import FORMATS

    project = Project.load(config)
    commits = ancestry.line_between(project.git, *ancestry.two_commits(project.git, revisions))
    with Sampler.open(project, **choices) as sampler:
        seconds = math.inf if time_budget is None else time_budget
        report = bisecting.bisect(sampler, commits, seconds, max_executions, restart)
        for culprit in report.bisection.culprits if explain else ():
            commit, series = culprit.commits[-1], culprit.changes[0].series
            report.explanations[commit] = explaining.explain(sampler, culprit.parent, commit, series)
    click.echo(FORMATS[form](report).encode(errors="replace"))
    return report.bisection.exit_code
