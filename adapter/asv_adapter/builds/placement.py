"""Which trees are linked into an environment."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from asv_adapter.builds.layout import SOURCE_FOLDER, Layout, distribution_name, read_note, write_note
from asv_adapter.builds.trees import Tree, link, remove

Placed = Mapping[str, list[str]]
"""By a tree's folder, the entries of site-packages that hold its files."""


class Placement:
    """Links trees into the environment, and keeps a note of which are there.

    The note has no `placed` key while files are changing. If a kill leaves it so, all is linked afresh.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._note = layout.work / "placed.json"

    def arrange(self, wanted: Sequence[Path], project: Tree | None = None) -> bool:
        """Leave just these distributions and the project. False if one of the former is damaged."""
        note = read_note(self._note)
        placed = self._still_present(note.get("placed", {}))
        kept = {key: entries for key, entries in placed.items() if Path(key) in wanted}
        loaded = [Tree.load(folder) for folder in wanted if str(folder) not in kept]
        adding = [tree for tree in loaded if tree and tree.is_intact()]
        if len(adding) < len(loaded):
            return False
        arriving = [*adding, project] if project else adding
        leaving: list[str] = note.get("project", [])
        write_note(self._note, project=[*leaving, *(project.stamps if project else ())])
        if "placed" not in note:
            self._delete(os.listdir(self._layout.site))
        for tree in filter(None, (Tree.load(Path(key)) for key in placed.keys() - kept.keys())):
            leaving += tree.stamps
        self._clear(leaving, kept)
        if rivals := self._other_releases(arriving):
            self._clear(rivals, kept)
        for tree in arriving:
            link(tree.stamps, tree.folder / "files", self._layout.prefix)
        self._record(kept, adding, project)
        return True

    def remove_project(self) -> None:
        if placed := read_note(self._note).get("placed"):
            self.arrange([Path(key) for key in self._still_present(placed)])

    def forget(self) -> None:
        """Make the next `arrange` empty site-packages, and link all afresh."""
        write_note(self._note, project=read_note(self._note).get("project", []))

    @contextlib.contextmanager
    def installer_at_work(self) -> Iterator[list[Tree]]:
        """The caller lists the trees that the installer added."""
        placed = read_note(self._note).get("placed", {})
        write_note(self._note)
        added: list[Tree] = []
        yield added
        self._record(self._still_present(placed), added, None)

    def _still_present(self, placed: Placed) -> Placed:
        present = set(os.listdir(self._layout.site))
        return {key: entries for key, entries in placed.items() if present.issuperset(entries)}

    def _other_releases(self, arriving: Sequence[Tree]) -> list[str]:
        """The files of those that a build command installed, as `pip install -U setuptools` does."""
        entries = {entry for tree in arriving for entry in self._layout.top_level(tree.stamps)}
        names = {distribution_name(entry) for entry in entries if entry.endswith(".dist-info")}
        rivals = [entry for entry in self._layout.distributions() if distribution_name(entry) in names]
        return [name for entry in rivals for name in self._layout.recorded_files(entry)]

    def _record(self, kept: Placed, added: Sequence[Tree], project: Tree | None) -> None:
        entries = {str(tree.folder): sorted(self._layout.top_level(tree.stamps)) for tree in added}
        write_note(self._note, placed={**kept, **entries}, project=list(project.stamps) if project else [])

    def _clear(self, leaving: Sequence[str], kept: Placed) -> None:
        prefix = self._layout.prefix
        entries = self._layout.top_level(leaving) - {"__pycache__"}
        # Whole folders go where they can, and with them whatever a benchmark wrote there.
        self._delete(entries.difference(*kept.values()))
        shutil.rmtree(prefix / SOURCE_FOLDER, ignore_errors=True)
        remove(leaving, prefix)
        self._layout.site.mkdir(parents=True, exist_ok=True)
        # Two distributions may both have a file, such as a namespace's __init__.py.
        sharing = (Tree.load(Path(key)) for key, theirs in kept.items() if entries.intersection(theirs))
        for tree in filter(None, sharing):
            link(tree.stamps.keys() & leaving, tree.folder / "files", prefix)

    def _delete(self, entries: Iterable[str]) -> None:
        for path in (self._layout.site / entry for entry in entries):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
