"""Self-contained HTML pages: one escaping template engine, and figures as inline SVG."""

import io
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RED, GREEN, BLUE, AMBER, GREY = "#c62f3e", "#1a7f4b", "#2563b0", "#a86a00", "#6a737d"


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("asv_adapter.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(template: str, **values: Any) -> Markup:
    """Fill a file of `templates/`. A whole page extends `page.html`, and is given a `title`."""
    return Markup(_environment().get_template(template).render(**values))


def figure(height_inches: float) -> "Figure":
    """A figure as wide as the page. Give users' text `parse_math=False`, or `$` starts a formula."""
    from matplotlib.figure import Figure  # Slow, and not every page has a figure.

    return Figure(figsize=(9.5, height_inches), layout="constrained")


def inline_svg(drawing: "Figure") -> Markup:
    import matplotlib

    svg = io.StringIO()
    # Text stays text, which matplotlib escapes, so the browser's fonts cover every script.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "asv-adapter"}):
        drawing.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    text = svg.getvalue()
    return Markup(text[text.index("<svg") :])
