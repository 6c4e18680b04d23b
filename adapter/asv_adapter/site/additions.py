"""What the plugin adds to asv's site: downloads, and no verdict on series that have no direction."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from asv.console import log
from asv.publishing import OutputPublisher

from asv_adapter.files import write_atomically
from asv_adapter.project import settings
from asv_adapter.project.project import Project
from asv_adapter.records import Definition, Direction, Origin, handwritten_id
from asv_adapter.series import naming, translation
from asv_adapter.store.reading import Reader

DOWNLOADS = "downloads"
# asv's script ignores the pages that publishers declare, so the link goes into the page itself.
LAST_TAB = '<li id="nav-li-graphdisplay">'
DOWNLOADS_TAB = f'<li id="nav-li-{DOWNLOADS}"><a href="{DOWNLOADS}/index.html">Downloads</a></li>'
# Translated names are long enough to push a table's numbers off the screen, and the tabs over the plot.
LONG_NAMES = """
#regressions-body td:first-child, #summarylist-body td:first-child { overflow-wrap: anywhere }
#nav ul { display: flex; max-width: 100vw; white-space: nowrap }
#nav-li-graphdisplay { min-width: 0 }
#title { max-width: 100%; overflow: hidden; text-overflow: ellipsis }
"""


class Download(NamedTuple):
    origin: Origin
    file: str
    entries: int

    @property
    def date(self) -> str:
        return f"{datetime.fromtimestamp(self.origin.date_ms / 1000, UTC):%Y-%m-%d %H:%M}"


class AdapterPages(OutputPublisher):  # type: ignore[misc]
    name = DOWNLOADS
    button_label = "Downloads"
    description = "Each commit's results as BenchmarkEntries"
    order = 2  # Before asv's Regressions, which reads the setting that this changes.

    @classmethod
    def publish(
        cls, conf: Any, repo: Any, benchmarks: Any, graphs: Any, revisions: Mapping[str, int]
    ) -> None:
        from asv_adapter.report import page  # Every asv command imports this module.

        site = Path(conf.html_dir)
        for definition in benchmarks.values():
            _keep_as_text(definition)
        results_dir = Path(conf.results_dir)
        reader = Reader(results_dir, Project.that_owns(results_dir), log.warning)
        downloads = list(_write_downloads(reader, site / DOWNLOADS, revisions))
        unjudged = list(_unjudged(conf, benchmarks, reader))
        if unjudged:
            # One pattern, since `re` caches only a few hundred. asv matches `name(params)@branch`.
            pattern = f"(?:{'|'.join(map(re.escape, unjudged))})(?:[(@]|$)"
            conf.regressions_first_commits = {pattern: None, **conf.regressions_first_commits}

        downloads.sort(key=lambda download: -revisions[download.origin.commit])
        listing = page.render("downloads.html", title=f"{conf.project}: downloads", downloads=downloads)
        index = (site / "index.html").read_text(encoding="utf-8")
        index = index.replace(LAST_TAB, DOWNLOADS_TAB + LAST_TAB)
        index = index.replace("</head>", f"<style>{LONG_NAMES}{_neutral_changes(unjudged)}</style></head>")
        write_atomically(
            {site / DOWNLOADS / "index.html": listing.encode(), site / "index.html": index.encode()}
        )


def _keep_as_text(definition: Definition) -> None:
    """asv inserts these as HTML. Translated benchmarks come inert already, and hand-written ones do not."""
    for key in ("pretty_name", "unit", "code"):
        if isinstance(definition.get(key), str):
            definition[key] = naming.inert(definition[key])
    definition["param_names"] = [naming.inert(name) for name in definition["param_names"]]


def _unjudged(conf: Any, benchmarks: Mapping[str, Definition], reader: Reader) -> Iterator[str]:
    """Benchmarks, or cases of them, that have been deleted or whose rise is not known to be bad."""
    chosen = settings.parse(getattr(conf, "adapter", {}), "asv.conf.json")
    for name, definition in benchmarks.items():
        if "adapter" in definition:
            if definition["adapter"]["direction"] == Direction.UNKNOWN:
                yield name
            series = definition["adapter"]["series"]
            yield from (
                f"{name}({label})" for label, (method, _) in series.items() if reader.is_deleted(method)
            )
            continue
        # A hand-written benchmark is stored as it is, never as a reciprocal.
        for params in product(*definition["params"]):
            own = translation.handwritten_series(handwritten_id(name, params), definition)
            if chosen.setting("direction", own) in (Direction.HIGHER, Direction.UNKNOWN) or reader.is_deleted(
                own.method
            ):
                yield own.name


def _neutral_changes(unjudged: Collection[str]) -> str:
    """A style that takes the red and green off their rows of asv's benchmark list."""
    names = dict.fromkeys(name.partition("(")[0] for name in unjudged)
    links = ",".join(f"a[href^={json.dumps(f'#{name}?')}]" for name in names)
    return f"td.change:has({links}) {{ background: none !important }}" if links else ""


def _write_downloads(reader: Reader, folder: Path, commits: Collection[str]) -> Iterator[Download]:
    from asv_adapter.exchange.exporting import with_file_names
    from asv_adapter.exchange.result_entries import ResultEntries

    results = (stored.as_result() for stored in reader.results(commits))
    for name, (result, entries) in with_file_names((result, ResultEntries(result)) for result in results):
        write_atomically({folder / f"{name}.pb": entries.to_binary()})
        yield Download(result.origin, f"{name}.pb", entries.counts()[0])
