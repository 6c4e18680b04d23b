"""tfprof's options, spelled for our command line."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import click

from asv_adapter.commands.options import Regex
from asv_adapter.profile.query import COLUMNS, METRICS, ORDERS, Query

REGEX_OPTIONS = {
    "account-type": "Count only nodes with such a type: their op, their device or one from the op log.",
    "start-name": "Begin at such names.",
    "trim-name": "Go no further than such names.",
    "show-name": "Show only such names.",
    "hide-name": "Hide such names.",
}


def _listed(kind: click.ParamType[Any]) -> dict[str, Any]:
    """An option that may be repeated, and takes tfprof's lists. A comma in `{}` or `[]` is the regex's."""

    def convert(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> Any:
        items = [item.strip() for value in values for item in re.split(r"(?<!\\),(?![^{}\[\]]*[}\]])", value)]
        return tuple(kind.convert(item, option, context) for item in items if item) if values else None

    return {"multiple": True, "callback": convert}


def view_options(function: Callable[..., Any]) -> Callable[..., Any]:
    count = click.IntRange(min=0)
    declared = [
        click.option(
            "--select",
            metavar="COLUMNS",
            help=f"Among {', '.join(COLUMNS)}.",
            **_listed(click.Choice(COLUMNS, case_sensitive=False)),
        ),
        click.option(
            "--order-by",
            type=click.Choice(ORDERS, case_sensitive=False),
            metavar="COLUMN",
            help="A numeric column, occurrence or name.",
        ),
        click.option(
            "--max-depth",
            type=count,
            metavar="N",
            help="Levels of scope, or rows after the first op. Default: 10.",
        ),
        click.option(
            "--step",
            type=click.IntRange(min=-1),
            metavar="N",
            help="One traced step, from 0. Default: -1, the mean.",
        ),
        *(
            click.option(f"--{name}-regexes", metavar="REGEXES", help=text, **_listed(Regex()))
            for name, text in REGEX_OPTIONS.items()
        ),
        click.option(
            "--account-displayed-op-only", is_flag=True, default=None, help="Leave hidden rows out of totals."
        ),
        *(
            click.option(
                f"--min-{name.replace('_', '-')}", type=count, metavar="N", help="Hide rows with less."
            )
            for name in (*METRICS, "occurrence")
        ),
    ]
    for option in reversed(declared):
        function = option(function)
    return function


def query_from(options: Mapping[str, Any]) -> Query:
    minimums = {
        name.removeprefix("min_"): value for name, value in options.items() if name.startswith("min_")
    }
    return Query(
        minimums=minimums, **{name: options[name] for name in options if not name.startswith("min_")}
    )


class Output(NamedTuple):
    path: Path | None = None
    format: str | None = None
    discarded: bool = False


def output_from(text: str) -> Output:
    """A path, or one of tfprof's spellings."""
    if match := re.fullmatch(r"(file|timeline):outfile=(.+)", text):
        return Output(Path(match[2]), "chrome" if match[1] == "timeline" else None)
    if text in ("-", "stdout", "stdout:", "none", "none:"):
        return Output(discarded=text.startswith("none"))
    if re.match(r"(file|timeline|pprof):", text):
        raise click.BadParameter(
            f"{text!r} is not a path, stdout, none, file:outfile=PATH or timeline:outfile=PATH."
        )
    return Output(Path(text))
