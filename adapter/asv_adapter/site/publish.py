"""`asv publish`, made safe: built beside the old site, from values that asv can plot."""

import contextlib
import copy
import logging
import logging.handlers
import os
import shutil
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from asv import util
from asv.benchmarks import Benchmarks
from asv.commands.publish import Publish
from asv.console import log
from asv.results import Results, iter_results_paths

from asv_adapter.asv_compat import asv_setup
from asv_adapter.errors import UserError
from asv_adapter.project.project import Project
from asv_adapter.series.summaries import LARGEST
from asv_adapter.site.additions import DOWNLOADS  # Defining its publisher registers that with asv.
from asv_adapter.store import layout
from asv_adapter.store.writing import Store


def publish(project: Project) -> list[str]:
    """Build the site in `project.html_dir`, and return what the user should hear of it."""
    site = project.html_dir.resolve()
    _check_replaceable(site, project)
    conf = copy.copy(project.asv_config)
    draft, old = (site.with_name(f".{site.name}.{stage}") for stage in ("new", "old"))
    with layout.turn(project.results_dir), _warnings() as warnings:
        Store(project).update_view(migrate=False)
        if not layout.locations(project.results_dir):
            raise UserError(f"There are no results in {project.results_dir}. Run `asv-adapter run` first.")
        if old.exists() and not site.exists():
            old.rename(site)  # An earlier publish was killed between its two renames.
        conf.html_dir = str(draft)
        try:
            _build(project, conf)
            _keep_additions(site, draft)
            _swap(draft, site, old)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return list(dict.fromkeys(record.getMessage() for record in warnings))


def _check_replaceable(site: Path, project: Project) -> None:
    remedy = f'Set "html_dir" in {project.path.name} to a folder of its own.'
    for kept in (project.root, project.results_dir, project.env_dir, project.benchmark_dir):
        if kept.resolve().is_relative_to(site):
            raise UserError(f"Publishing replaces {site}, which holds {kept}. {remedy}")
    if site.is_file() or (any(site.glob("[!.]*")) and not (site / "asv.js").exists()):
        raise UserError(f"Publishing replaces {site}, which is not an asv site. {remedy}")


@contextlib.contextmanager
def _warnings() -> Iterator[list[logging.LogRecord]]:
    """Collect asv's warnings. It reads each file three times, and would repeat them."""
    handler = logging.handlers.BufferingHandler(sys.maxsize)
    handler.setLevel(logging.WARNING)
    logging.getLogger().addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logging.getLogger().removeHandler(handler)


def _build(project: Project, conf: Any) -> None:
    for branch in conf.branches:
        if branch and branch not in project.branches:
            log.warning(
                f"The branch {branch} is not in this clone. The site shows {', '.join(project.branches)}."
            )
    conf.branches = project.branches
    try:
        with asv_setup.speaking_as_us():

            class SafePublish(Publish):  # type: ignore[misc]
                iter_results = _Selection(project, conf).read

            SafePublish.run(conf)
    except UserError:
        raise
    except Exception as error:  # asv has no error class for results or names that it cannot handle.
        raise UserError(
            f"asv could not build the site ({type(error).__name__}: {error}). The old site is intact. "
            f"Check the free space, and recent changes to the files in {project.results_dir}."
        ) from error


class _PlottableResults(Results):  # type: ignore[misc]
    """An infinity crashes asv's step detection or takes all memory, and so does text."""

    def get_result_value(self, key: str, params: Any) -> list[Any]:
        return [value if _is_plottable(value) else None for value in super().get_result_value(key, params)]

    def unplottable(self, key: str, params: Any) -> bool:
        return not all(map(_is_plottable, super().get_result_value(key, params)))


def _is_plottable(value: object) -> bool:
    """Failures (None) and skips (NaN) are gaps to asv already."""
    return value is None or (isinstance(value, int | float) and not abs(value) >= LARGEST)


class _Selection:
    """The results that asv can place on a plot. It warns of all that asv would drop in silence."""

    def __init__(self, project: Project, conf: Any) -> None:
        self._project = project
        git = project.git
        self._on_site = {commit for branch in conf.branches for commit in git.history(branch)}
        self._on_site.update(git.output("rev-list", "--no-walk", "--tags").split())
        self._paths: list[tuple[str, str]] | None = None

    def read(self, conf: Any, *_: Any) -> Iterator[Any]:
        if self._paths is None:
            return self._survey(conf)
        return (_PlottableResults.load(*arguments) for arguments in self._paths)

    def _survey(self, conf: Any) -> Iterator[Any]:
        benchmarks = Benchmarks.load(conf)
        self._paths = []
        unreadable = []
        dropped: set[str] = set()
        outdated: set[str] = set()
        unplottable: set[str] = set()
        for folder, name, machine in iter_results_paths(conf.results_dir):
            path = os.path.join(folder, name)
            try:
                results = _PlottableResults.load(path, machine)
            except util.UserError as error:
                unreadable.append(str(error))
                continue
            if results.commit_hash not in self._on_site:
                dropped.add(results.commit_hash)
                continue
            current = results.get_result_keys(benchmarks)
            outdated |= results.get_all_result_keys() - current
            unplottable.update(key for key in current if results.unplottable(key, benchmarks[key]["params"]))
            self._paths.append((path, machine))
            yield results
        reasons = self._explain_dropped(dropped, conf.branches)
        if not self._paths:
            why = " ".join(reasons or unreadable[:1])
            raise UserError(f"No result in {self._project.results_dir} can be shown. {why}")
        for reason in unreadable + reasons:
            log.warning(reason)
        if outdated:
            log.warning(
                f"Some results of {_some(outdated, 'benchmark')} are left out: they were measured before "
                "its code changed, or it is gone. Measure those commits again to fill the gap."
            )
        if unplottable:
            log.warning(
                f"Some values of {_some(unplottable, 'benchmark')} are infinite or not numbers, "
                "and show as gaps."
            )

    def _explain_dropped(self, commits: set[str], branches: list[str]) -> list[str]:
        if not commits:
            return []
        git = self._project.git
        absent = commits - set(git.output("rev-list", "--all", "--reflog").split())
        fetch = (
            "This is a shallow clone: run `git fetch --unshallow`."
            if git.is_shallow()
            else "Run `git fetch`."
        )
        causes = {
            f"they are not in this repository. {fetch}": absent,
            f'they are off the first-parent line of {", ".join(branches)}. Add their branch to "branches", '
            "or tag them.": commits - absent,
        }
        return [
            f"The results of {_some([commit[:8] for commit in found], 'commit')} are left out: {cause}"
            for cause, found in causes.items()
            if found
        ]


def _some(names: Collection[str], noun: str) -> str:
    count = len(names)
    return f"{count} {noun}{'s' * (count > 1)} ({', '.join(sorted(names)[:3])}{', ...' * (count > 3)})"


def _keep_additions(site: Path, draft: Path) -> None:
    """Carry over what the user put beside asv's files, such as `CNAME` or a Pages checkout's `.git`."""
    if site.exists():
        built = os.listdir(draft)
        shutil.copytree(
            site,
            draft,
            symlinks=True,
            dirs_exist_ok=True,
            ignore=lambda folder, _: [*built, "graphs", DOWNLOADS] if Path(folder) == site else [],
        )


def _swap(draft: Path, site: Path, old: Path) -> None:
    shutil.rmtree(old, ignore_errors=True)
    try:
        if site.exists():
            site.rename(old)
        draft.rename(site)
    finally:
        if old.exists() and not site.exists():
            old.rename(site)
    shutil.rmtree(old, ignore_errors=True)
