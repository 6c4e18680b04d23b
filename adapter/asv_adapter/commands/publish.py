"""`asv-adapter publish`"""

import contextlib
import functools
from pathlib import Path

import click

from asv_adapter.commands import options
from asv_adapter.errors import Exit, UserError

LOOPBACK = "127.0.0.1"


@click.command("publish")
@click.option("--serve", is_flag=True, help=f"Then serve the site on {LOOPBACK}, until Ctrl-C.")
@click.option(
    "--port", type=click.IntRange(0, 65535), help="The port to serve on; 0 picks a free one. Default: 8080."
)
@options.config
def command(serve: bool, port: int | None, config: Path | None) -> Exit:
    """Build asv's site from the stored results, and print where it is.

    The old site stays until the new one is whole. Results that the site cannot show are named.
    """
    from asv_adapter.project.project import Project
    from asv_adapter.site.publish import publish

    if port is not None and not serve:
        raise UserError("--port has no effect alone. Add --serve.")
    project = Project.load(config)
    for message in publish(project):
        click.echo(message, err=True)
    if serve:
        _serve(project.html_dir, 8080 if port is None else port)
    else:
        click.echo(project.html_dir)
    return Exit.DONE


def _serve(site: Path, port: int) -> None:
    from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

    try:
        server = ThreadingHTTPServer(
            (LOOPBACK, port), functools.partial(SimpleHTTPRequestHandler, directory=site)
        )
    except OSError as error:
        raise UserError(
            f"The site is in {site}, but port {port} cannot serve it: {error.strerror}. "
            "Choose another with --port."
        ) from None
    with server, contextlib.suppress(KeyboardInterrupt):
        click.echo(f"http://{LOOPBACK}:{server.server_port}/")
        server.serve_forever()
