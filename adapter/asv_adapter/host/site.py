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

from asv_adapter.errors import UserError
from asv_adapter.files import write_atomically
from asv_adapter.host import settings, translation
from asv_adapter.host.store import definitions, layout, reading, sidecar
from asv_adapter.records import Direction, Origin

DOWNLOADS = "downloads"
# asv's script ignores the pages that publishers declare, so the link goes into the page itself.
LAST_TAB = '<li id="nav-li-graphdisplay">'
DOWNLOADS_TAB = f'<li id="nav-li-{DOWNLOADS}"><a href="{DOWNLOADS}/index.html">Downloads</a></li>'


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
        unjudged = list(_unjudged(conf, benchmarks))
        if unjudged:
            # One pattern, since `re` caches only a few hundred. asv matches `name(params)@branch`.
            pattern = f"(?:{'|'.join(map(re.escape, unjudged))})(?:[(@]|$)"
            conf.regressions_first_commits = {pattern: None, **conf.regressions_first_commits}

        downloads = list(_write_downloads(Path(conf.results_dir), site / DOWNLOADS, revisions))
        downloads.sort(key=lambda download: -revisions[download.origin.commit])
        listing = page.render("downloads.html", title=f"{conf.project}: downloads", downloads=downloads)
        index = (site / "index.html").read_text(encoding="utf-8")
        index = index.replace(LAST_TAB, DOWNLOADS_TAB + LAST_TAB)
        index = index.replace("</head>", _neutral_changes(unjudged) + "</head>")
        write_atomically(
            {site / DOWNLOADS / "index.html": listing.encode(), site / "index.html": index.encode()}
        )


def _unjudged(conf: Any, benchmarks: Mapping[str, translation.Definition]) -> Iterator[str]:
    """Benchmarks, or cases of them, whose rise is not known to be bad."""
    chosen = settings.parse(getattr(conf, "adapter", {}), "asv.conf.json")
    for name, definition in benchmarks.items():
        if "adapter" in definition:
            if definition["adapter"]["direction"] == Direction.UNKNOWN:
                yield name
            continue
        # A hand-written benchmark is stored as it is, never as a reciprocal.
        for params in product(*definition["params"]):
            series = translation.handwritten_series(translation.handwritten_id(name, params), definition)
            if chosen.setting("direction", series) in (Direction.HIGHER, Direction.UNKNOWN):
                yield series.name


def _neutral_changes(unjudged: Collection[str]) -> str:
    """A style that takes the red and green off their rows of asv's benchmark list."""
    names = dict.fromkeys(name.partition("(")[0] for name in unjudged)
    links = ",".join(f"a[href^={json.dumps(f'#{name}?')}]" for name in names)
    return f"<style>td.change:has({links}) {{ background: none !important }}</style>" if links else ""


def _write_downloads(results_dir: Path, folder: Path, commits: Collection[str]) -> Iterator[Download]:
    from asv_adapter.formats.entries import to_binary
    from asv_adapter.host.exporting import entries_of

    defined = definitions.read(results_dir / layout.DEFINITIONS)
    for path in layout.result_paths(results_dir):
        try:
            result = reading.read_result(path, defined)
            if result.origin.commit not in commits:
                continue
            entries = entries_of(result)
        except (*sidecar.DAMAGE, UserError) as error:
            log.warning(f"There is no download for {path}, which is damaged ({error}).")
            continue
        file = path.relative_to(results_dir).with_suffix(".pb")
        write_atomically({folder / file: to_binary(entries)})
        yield Download(result.origin, file.as_posix(), len(entries))
