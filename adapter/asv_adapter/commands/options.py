"""Options that several commands share."""

import re
import warnings
from pathlib import Path
from typing import Any

import click


class Regex(click.ParamType[re.Pattern[str]]):
    name = "regex"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> re.Pattern[str]:
        try:
            return re.compile(value)
        except re.error as error:
            remedy = "Put a backslash before characters such as ( [ * + to match them literally."
            self.fail(f"{value!r} is not a regular expression: {error}. {remedy}", param, ctx)


class NameOrRegex(click.ParamType[re.Pattern[str]]):
    """`Selection` also looks for each pattern as plain text, which covers names that do compile."""

    name = "name|regex"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> re.Pattern[str]:
        try:
            with warnings.catch_warnings(action="ignore"):  # Python warns of a name with [[ or [a--b].
                return re.compile(value)
        except (re.error, OverflowError) as error:
            # Said aloud, because a mistyped regex would otherwise just select nothing.
            click.echo(
                f"{value!r} is not a regular expression ({error}), so it is taken as a name.", err=True
            )
            return re.compile(re.escape(value))


class Seconds(click.ParamType[float]):
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smh]?)", str(value).strip().lower())
        if not match:
            self.fail(f"{value!r} is not a duration. Write it as 90s, 20m or 1.5h.", param, ctx)
        return float(match[1]) * {"": 1, "s": 1, "m": 60, "h": 3600}[match[2]]


config = click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The config file. Default: asv.conf.json, here or in a folder above.",
)
bench = click.option(
    "-b",
    "--bench",
    "patterns",
    type=NameOrRegex(),
    multiple=True,
    help="A name as printed, or a regex, to look for in method and entry names. May be repeated.",
)
machine = click.option("-m", "--machine", help="The machine's name in asv.")
environment = click.option("-E", "--environment", help="An asv environment, by its name or as TYPE:PYTHON.")
python = click.option("--python", help="A Python version, or `same` for this interpreter with nothing built.")
time_budget = click.option(
    "--time-budget", type=Seconds(), help="Stop after this long, such as 90s, 20m or 2h."
)
