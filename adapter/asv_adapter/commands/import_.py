"""`asv-adapter import`"""

from datetime import UTC, datetime
from pathlib import Path

import click

from asv_adapter.commands import options
from asv_adapter.errors import Exit, UserError

MOST_LINES = 20


@click.command("import")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--commit", metavar="REV", help="The commit that was measured. It is never guessed.")
@click.option("-m", "--machine", help="The machine's name in asv. Default: this machine.")
@click.option("-E", "--environment", help="An environment's name, or TYPE:PYTHON. Default: the only one.")
@options.python
@click.option("--date", help="When the run began, as 2024-05-01T10:00Z. Default: the commit's date.")
@click.option("--override", is_flag=True, help="Let these options replace what a file says.")
@options.config
def command(
    paths: tuple[Path, ...],
    commit: str | None,
    machine: str | None,
    environment: str | None,
    python: str | None,
    date: str | None,
    override: bool,
    config: Path | None,
) -> Exit:
    """Store results that were measured elsewhere.

    FILE is BenchmarkEntries or TestResults (binary, text or JSON), a folder of them, Google
    Benchmark's JSON, or a console log. The options give what a file does not say.
    """
    from asv_adapter.exchange.import_origins import Provenance
    from asv_adapter.exchange.importing import import_files
    from asv_adapter.project.project import Project

    given = Provenance(commit or "", machine or "", environment or "", python or "", _date_ms(date), override)
    outcome = import_files(Project.load(config), paths, given)
    for lines in (list(dict.fromkeys(outcome.notes)), [f"Stored {place}." for place in outcome.results]):
        more = [f"... and {len(lines) - MOST_LINES} more."] if len(lines) > MOST_LINES else []
        for line in lines[:MOST_LINES] + more:
            click.echo(line, err=True)
    click.echo(
        f"Imported: samples {outcome.samples}, failed or skipped {outcome.without_value}. "
        f"Files already stored: {outcome.known_files}.",
        err=True,
    )
    return Exit.DONE


def _date_ms(text: str | None) -> int:
    if text is None:
        return 0
    try:
        date = datetime.fromisoformat(text.strip())
    except ValueError:
        raise UserError(
            f"--date {text!r} is not a date. Write it as 2024-05-01 or 2024-05-01T10:00Z."
        ) from None
    if date.year < 1971:
        raise UserError(f"--date {text!r} is too early for asv, which counts from 1970. Check the year.")
    return round(date.replace(tzinfo=date.tzinfo or UTC).timestamp() * 1000)
