import re
from pathlib import Path

import click

from asv_adapter.commands import options
from asv_adapter.errors import Exit


def _shard(ctx: click.Context, param: click.Parameter, value: str | None) -> tuple[int, int] | None:
    if value is None:
        return None
    match = re.fullmatch(r"(\d{1,4})/(\d{1,4})", value.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter(f"{value!r} is not K/N with K from 1 to N. The first of four is 1/4.")
    return int(match[1]), int(match[2])


@click.command("run")
@click.argument("range_", metavar="[RANGE]", default="HEAD")
@options.bench
@click.option(
    "--samples", type=click.IntRange(1), help="Executions of each method. Default: 5, or fewer after 20 s."
)
@click.option(
    "--force", is_flag=True, help="Measure again what is stored. The old samples are superseded, and kept."
)
@click.option("--adaptive", is_flag=True, help="Measure a coarse grid, then close in on each step.")
@click.option("--steps", type=click.IntRange(1), help="Take at most this many commits, evenly spaced.")
@options.time_budget
@click.option("--dry-run", is_flag=True, help="Show what would be measured, and an estimate of the time.")
@click.option(
    "--shard", metavar="K/N", callback=_shard, help="Measure the K-th of N stable shares of the methods."
)
@click.option("--scheduler", metavar="ADDRESS", help="Spread the methods over the hosts of a Dask cluster.")
@click.option(
    "--set-commit-hash",
    metavar="REV",
    help="Store the results of an existing environment under this commit, which you have installed there.",
)
@options.machine
@options.environment
@options.python
@options.config
def command(
    range_: str,
    patterns: tuple[re.Pattern[str], ...],
    samples: int | None,
    force: bool,
    adaptive: bool,
    steps: int | None,
    time_budget: float | None,
    dry_run: bool,
    shard: tuple[int, int] | None,
    scheduler: str | None,
    set_commit_hash: str | None,
    machine: str | None,
    environment: str | None,
    python: str | None,
    config: Path | None,
) -> Exit:
    """Measure commits, and store the results.

    RANGE is A..B, X^!, ALL, NEW or one revision; the default is HEAD. What is stored is skipped,
    so a run that was stopped resumes.
    """
    from asv_adapter.measure.run import Plan, describe, run
    from asv_adapter.project.project import Project
    from asv_adapter.series.selection import Selection

    selection = Selection(patterns)
    plan = Plan(range_, samples, force, adaptive, steps, time_budget, set_commit_hash)
    if scheduler:
        from asv_adapter.cluster.spreading import spread

        unfit = {"--adaptive": adaptive, "--dry-run": dry_run, "--shard": shard, "--machine": machine}
        unfit["--set-commit-hash"] = set_commit_hash
        if given := [name for name, value in unfit.items() if value]:
            raise click.UsageError(f"{given[0]} does not go with --scheduler. Leave out one of them.")
        return spread(Project.load(config), selection, plan, scheduler, environment, python)
    if shard:
        selection.keep_shard(*shard)
    if dry_run:
        click.echo(describe(Project.load(config), selection, plan, machine, environment, python), nl=False)
        return Exit.DONE
    return run(Project.load(config), selection, plan, machine, environment, python)
