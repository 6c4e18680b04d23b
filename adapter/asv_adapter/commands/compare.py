"""`asv-adapter compare`"""

import math
import re
from pathlib import Path
from typing import Any

import click

from asv_adapter.commands import options
from asv_adapter.errors import Exit, UserError


def fraction(text: str) -> float:
    match = re.fullmatch(r"(\d*\.?\d+) ?(%?)", text.strip())
    if not match or (not match[2] and float(match[1]) >= 1):
        raise ValueError(f"{text!r} is not a threshold. Write it as 5% or 0.05.")
    return float(match[1]) / (100 if match[2] else 1)


@click.command("compare")
@click.argument("revisions", nargs=-1, required=True, metavar="OLD NEW | BASE...NEW")
@options.bench
@click.option("--stored", is_flag=True, help="Compare stored results, and measure nothing.")
@click.option(
    "--across-machines", is_flag=True, help="With --stored, allow different machines or environments."
)
@click.option(
    "--threshold", type=fraction, help="The change that matters, such as 10%. Default: the config's, or 5%."
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "markdown", "json", "html"], case_sensitive=False),
    default="text",
)
@options.time_budget
@click.option(
    "--max-samples", type=click.IntRange(min=1), metavar="N", help="For each series and side. Default: 300."
)
@options.config
@options.machine
@options.environment
@options.python
def command(
    revisions: tuple[str, ...],
    stored: bool,
    across_machines: bool,
    threshold: float | None,
    form: str,
    time_budget: float | None,
    max_samples: int | None,
    config: Path | None,
    **choices: Any,
) -> Exit:
    """Measure two commits in turn, and give a verdict for each series.

    BASE...NEW compares NEW with the merge base. Exits 1 if a series got worse, 3 if one failed, 4 if
    one is undecided, and 2 if nothing could be compared.
    """
    if across_machines and not stored:
        raise UserError("--across-machines needs --stored: otherwise both commits are measured here.")
    from asv_adapter.analysis.comparison import MAX_ROUNDS
    from asv_adapter.changes import ancestry, comparing
    from asv_adapter.changes.history import StoredHistory
    from asv_adapter.measure.sampling import Sampler
    from asv_adapter.project.project import Project
    from asv_adapter.report.comparison import FORMATS
    from asv_adapter.series.selection import Selection

    project = Project.load(config)
    old, new = ancestry.two_commits(project.git, revisions)
    thresholds = project.settings.threshold if threshold is None else lambda series: threshold
    if stored:
        history = StoredHistory(project, Selection(choices.pop("patterns")), **choices)
        compared = comparing.from_store(history, old, new, thresholds, across_machines)
    else:
        seconds = math.inf if time_budget is None else time_budget
        with Sampler.open(project, **choices) as sampler:
            compared = comparing.measure(sampler, old, new, thresholds, seconds, max_samples or MAX_ROUNDS)
    click.echo(FORMATS[form](compared).encode(errors="replace"))
    return compared.exit_code
