"""`asv-adapter export`"""

import gc
import os
import re
import sys
from pathlib import Path

import click

from asv_adapter.commands import options
from asv_adapter.errors import Exit, UserError

FORMATS = ("pb", "pbtxt", "json", "test-results", "test-results-pb", "csv", "per-entry")


@click.command("export")
@click.argument("spec", metavar="[RANGE]", required=False)
@click.option(
    "--results-dir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Any asv results folder. Needs no config or repository.",
)
@click.option(
    "--format",
    "format_name",
    type=click.Choice(FORMATS, case_sensitive=False),
    help="Default: as the name after -o ends, or else json.",
)
@click.option("-o", "--output", metavar="PATH", help="A file for one result, a folder for several.")
@click.option("--samples", is_flag=True, help="One entry per sample, in place of their median.")
@options.bench
@options.machine
@click.option("-E", "--environment", help="The environment's name in asv.")
@options.config
def command(
    spec: str | None,
    results_dir: Path | None,
    format_name: str | None,
    output: str | None,
    samples: bool,
    patterns: tuple[re.Pattern[str], ...],
    machine: str | None,
    environment: str | None,
    config: Path | None,
) -> Exit:
    """Write stored results as BenchmarkEntries, TestResults or CSV.

    The default is all results. Exits 3 if a file is damaged; the rest is still exported.
    """
    from asv_adapter.exchange import exporting
    from asv_adapter.project.git import Git
    from asv_adapter.project.project import Project
    from asv_adapter.store.reading import Reader

    gc.set_threshold(50_000)  # Parsed results hold no cycles, and looking for some is costly.
    project = Project.load(config) if config or not results_dir else None
    owner = Project.that_owns(results_dir) if results_dir else project
    results_dir = results_dir or (project.results_dir if project else Path())
    path = Path(output).absolute() if output and output != "-" else None
    suffix = path.suffix[1:].lower() if path else ""
    format_name = format_name or (suffix if suffix in FORMATS else "json")
    if (format_name, suffix) == ("test-results", "pb"):
        format_name = "test-results-pb"
    if format_name.endswith("pb") and path is None and sys.stdout.isatty():
        raise UserError(f"The format {format_name} is binary. Give -o PATH, or use --format pbtxt.")

    damaged = []

    def on_damage(message: str) -> None:
        damaged.append(message)
        click.echo(f"Left out: {message}", err=True)

    results_dir = results_dir.absolute()
    commits = exporting.commits_in(spec, lambda: project.git if project else Git(Path.cwd()), results_dir)
    export = exporting.Export(
        Reader(results_dir, owner, on_damage), commits, patterns, machine, environment, samples
    )
    export.write(format_name, path or sys.stdout.buffer, as_folder=(output or "").endswith(("/", os.sep)))
    sys.stdout.flush()
    click.echo(
        f"Exported to {output or 'stdout'}: results {export.results}, entries {export.entries}.", err=True
    )
    if export.outdated:
        click.echo(
            f"Marked asv.outdated, as measured under another version of their benchmark: {export.outdated}.",
            err=True,
        )
    return Exit.FAILED if damaged else Exit.DONE
