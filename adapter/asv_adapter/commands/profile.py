"""`asv-adapter profile`"""

import gc
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from asv_adapter.commands import options
from asv_adapter.commands.profile_options import Output, output_from, query_from, view_options
from asv_adapter.errors import Exit, UserError
from asv_adapter.files import write_atomically
from asv_adapter.profile.model import Profile

if TYPE_CHECKING:
    from asv_adapter.profile.ranking import Explanation

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FILE_OPTIONS = {"graph", "run_meta", "op_log"}
BENCHMARK_OPTIONS = {"revisions", "patterns", "functions", "config", "machine", "environment", "python"}
DIFFERENCE_OPTIONS = {"top", "samples"}


@click.command("profile")
@click.argument("revisions", nargs=-1, metavar="[REV | OLD NEW]")
@options.bench
@click.option(
    "--functions", is_flag=True, help="Show Python functions even where there is a TensorFlow trace."
)
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="Rows of a difference. Default: 10.")
@click.option(
    "--samples",
    type=click.IntRange(min=1),
    metavar="N",
    help="Executions a side in a difference. Default: 3.",
)
@click.option("--graph", type=FILE, help="A GraphDef, binary or text.")
@click.option("--run-meta", type=FILE, multiple=True, help="A RunMetadata. Repeat it for several steps.")
@click.option("--op-log", type=FILE, help="An OpLog, which gives float_ops and further types.")
@click.option(
    "--view",
    type=click.Choice(["scope", "op"], case_sensitive=False),
    default="scope",
    help="Nodes by name, or grouped by op.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "chrome", "html"], case_sensitive=False),
    help="Default: text.",
)
@click.option("-o", "--output", type=output_from, default="-", metavar="PATH", help="Default: stdout.")
@view_options
@options.config
@options.machine
@options.environment
@options.python
def command(view: str, form: str | None, output: Output, **everything: Any) -> Exit:
    """Show where a benchmark's time goes, or what it gained between two commits.

    With -b, profiles one benchmark at REV (default HEAD), or ranks its ops or functions by what they
    added from OLD to NEW. With --graph, views TensorFlow's files. Regexes match whole names; lists are
    separated by commas.
    """
    # An empty list of regexes was given; an empty tuple elsewhere is click's default.
    given = {
        name: value
        for name, value in everything.items()
        if value is not None and value is not False and (value != () or name.endswith("regexes"))
    }
    asked = {
        name: given[name] for name in given.keys() - FILE_OPTIONS - BENCHMARK_OPTIONS - DIFFERENCE_OPTIONS
    }
    form = output.format or form or "text"
    _check(given, asked, form)
    if "graph" in given:
        from asv_adapter.profile.graphs import load_trace

        # All nodes live to the end, and the collector's passes over a large graph cost more than linear time.
        gc.disable()
        click.get_current_context().call_on_close(gc.enable)
        profile = load_trace(given["graph"], given.get("run_meta", ()), given.get("op_log"))
        defaults = {"select": ("params", "bytes", "micros")} if profile.step_count else {}
        text = _shown(profile, view, {**defaults, **asked}, form, f"Profile of {given['graph'].name}")
    else:
        from asv_adapter.changes.profiling import NoProfile

        try:
            text = _benchmark(given, asked, view, form)
        except NoProfile as error:
            click.echo(f"Error: The benchmark gave no profile: {error}", err=True)
            return Exit.FAILED if error.failed else Exit.USAGE
    if output.path:
        write_atomically({output.path: text.encode(errors="replace")})
    elif not output.discarded:
        click.echo(text.encode(errors="replace"), nl=False)
    return Exit.DONE


def _check(given: Mapping[str, Any], asked: Mapping[str, Any], form: str) -> None:
    revisions = given.get("revisions", ())
    if "graph" in given:
        use, unfit = "--graph", BENCHMARK_OPTIONS | DIFFERENCE_OPTIONS
    elif "patterns" not in given:
        raise UserError("Name a benchmark with -b, or give TensorFlow's files with --graph and --run-meta.")
    elif len(revisions) > 2 or any(".." in revision for revision in revisions):
        raise UserError(f"Cannot profile {' '.join(revisions)}. Give one revision, or two as OLD NEW.")
    elif len(revisions) < 2:
        use, unfit = "a profile of one commit", FILE_OPTIONS | DIFFERENCE_OPTIONS
    elif form == "chrome":
        raise UserError("A Chrome trace shows one profile. Give one revision, or choose another --format.")
    else:
        use, unfit = "a difference of two commits", FILE_OPTIONS | asked.keys()
    if names := sorted(unfit & given.keys()):
        spelling = {"revisions": "A revision", "patterns": "-b"}.get(
            names[0], f"--{names[0].replace('_', '-')}"
        )
        raise UserError(f"{spelling} does not go with {use}. Leave it out.")


def _benchmark(given: Mapping[str, Any], asked: Mapping[str, Any], view: str, form: str) -> str:
    from asv_adapter.changes.explaining import SAMPLES, difference
    from asv_adapter.changes.profiling import only_method, record
    from asv_adapter.measure.sampling import Sampler
    from asv_adapter.profile.recording import Recording
    from asv_adapter.project.project import Project

    def narrow(recording: Recording) -> Recording:
        return recording._replace(calls=()) if "functions" in given else recording

    project = Project.load(given.get("config"))
    commits = [project.git.resolve(revision) for revision in given.get("revisions", ["HEAD"])]
    choices = {name: given[name] for name in given.keys() & {"patterns", "machine", "environment", "python"}}
    with Sampler.open(project, **choices) as sampler:
        method = only_method(sampler, commits[0])
        if len(commits) == 2:
            found = difference(
                sampler,
                commits[0],
                commits[1],
                method.id,
                narrow,
                given.get("samples", SAMPLES),
                view == "op",
            )
            return _explained(found, form, given.get("top"))
        profile = narrow(record(sampler, commits[0], method.id)).profile()
    defaults: dict[str, Any] = {"select": ("micros", "occurrence"), "order_by": "micros"}
    if view == "scope" and form in ("text", "html") and not asked:
        # Thousands of functions, and all the ops that never ran, would bury the few that matter.
        total = sum(node.cost(-1).micros for node in profile.nodes.values())
        defaults["min_micros"] = max(1, total // 200)
        note = "Rows below 0.5% of the time are hidden. --min-micros 0 shows all."
        profile = profile._replace(notes=(*profile.notes, note))
    return _shown(profile, view, {**defaults, **asked}, form, f"Profile of {method.id} at {commits[0][:8]}")


def _explained(explanation: "Explanation", form: str, top: int | None) -> str:
    from asv_adapter.report.explanation import ROWS, as_json, as_page, as_text

    if form == "json":
        return json.dumps(as_json(explanation, top or ROWS), indent=2) + "\n"
    return (as_page if form == "html" else as_text)(explanation, top or ROWS)


def _shown(profile: Profile, view: str, asked: Mapping[str, Any], form: str, title: str) -> str:
    from asv_adapter.profile.op_view import op_view
    from asv_adapter.profile.query import ScopeRow
    from asv_adapter.profile.scope_view import scope_view
    from asv_adapter.report.profile_data import as_chrome_trace, as_json
    from asv_adapter.report.profile_text import op_text, scope_text

    query = query_from(asked)
    if query.step >= profile.step_count:
        raise UserError(
            f"There is no step {query.step}: the profile has {profile.step_count}, numbered from 0. "
            "Leave out --step for their mean."
        )
    for note in profile.notes:
        click.echo(f"Note: {note}", err=True)
    rows = scope_view(profile, query) if view == "scope" else op_view(profile, query)
    if form == "html":
        from asv_adapter.report.profile_html import as_page

        return as_page(rows, profile, query, title)
    if form == "json":
        return as_json(rows, profile)
    if form == "chrome":
        return as_chrome_trace(rows, title)
    if isinstance(rows, ScopeRow):
        return scope_text(rows, query.select, profile.subject)
    return op_text(rows, query.select, profile.subject)
