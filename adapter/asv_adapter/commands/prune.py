"""`asv-adapter prune`"""

import re
import sys
from pathlib import Path

import click

from asv_adapter.commands import options
from asv_adapter.errors import Exit, UserError

KINDS = ("superseded", "versions", "evidence")


@click.command("prune")
@click.option(
    "--only",
    "kinds",
    type=click.Choice(KINDS, case_sensitive=False),
    multiple=True,
    help="Default: all three.",
)
@click.option(
    "--keep-days", type=click.IntRange(0), default=30, show_default=True, help="Keep evidence for this long."
)
@options.bench
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@click.option("-y", "--yes", is_flag=True, help="Remove it without asking.")
@options.config
def command(
    kinds: tuple[str, ...],
    keep_days: int,
    patterns: tuple[re.Pattern[str], ...],
    dry_run: bool,
    yes: bool,
    config: Path | None,
) -> Exit:
    """Remove superseded samples, old benchmark versions and old evidence.

    It says what would go, and asks first. A version is old if the working tree has another, so prune on
    your main branch.
    """
    from asv_adapter.project.project import Project
    from asv_adapter.records import now_ms
    from asv_adapter.report.pruning import as_text
    from asv_adapter.series.selection import Selection
    from asv_adapter.store import pruning
    from asv_adapter.store.writing import Store

    project, selection = Project.load(config), Selection(patterns)
    store = Store(project, dry_run=True)
    plan = pruning.plan_pruning(
        store,
        [pruning.Surplus(kind) for kind in kinds or KINDS],
        now_ms() - keep_days * 24 * 3600 * 1000,
        lambda run: selection.has_method(store.present.judge(run.method, run.inputs)[0], store.translator),
    )
    click.echo(as_text([pruned.samples for pruned in plan]))
    if dry_run or not plan:
        return Exit.DONE
    if not yes and not sys.stdin.isatty():
        raise UserError("Nothing was removed, as there is no terminal to ask on. Add --yes to remove this.")
    if yes or click.confirm("Remove this for good?", err=True):
        with Store.open(project) as writable:
            pruning.prune(writable, plan)
        click.echo("Removed.", err=True)
    return Exit.DONE
