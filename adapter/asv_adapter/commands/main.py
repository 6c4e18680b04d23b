"""The `asv-adapter` command: finds a subcommand, and turns errors into messages."""

import gc
import importlib
from typing import Any

import click

from asv_adapter.errors import BuildError, Exit, UserError

COMMANDS = "init list run compare bisect regressions profile publish export import merge prune"


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS.split()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = importlib.import_module(f"asv_adapter.commands.{cmd_name.replace('import', 'import_')}")
        command: click.Command = module.command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            code = super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on `| head`.
        except (UserError, BuildError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            code = Exit.FAILED if isinstance(error, BuildError) else Exit.USAGE
        except KeyboardInterrupt:
            # click's own code for this is 1, which here means that something got worse.
            click.echo("Interrupted. What was measured is stored.", err=True)
            code = 130
        ctx.exit(code or Exit.DONE)


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="asv-adapter")
def main() -> None:
    """History, bisection and export for TensorFlow-style benchmarks, on asv.

    Exit codes: 0 done; 1 something got worse, or a metric left its bounds; 2 usage or set-up
    error; 3 a build or benchmark failed; 4 undecided within the budget.
    """
    # Reading results makes millions of small records and no cycles, and the default would keep scanning them.
    gc.set_threshold(50_000)
