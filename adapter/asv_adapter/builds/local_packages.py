"""Building all of a commit's packages: the project, and what it requires from the same repository.

An installer would build such a package once and keep it, since neither its path nor its version changes.
"""

import shutil
import tarfile
import tempfile
from collections.abc import Collection
from pathlib import Path

from packaging.utils import canonicalize_name

from asv_adapter.builds.layout import Layout
from asv_adapter.builds.locating import PackageLocator, Wanted
from asv_adapter.builds.pip_settings import BuildSettings
from asv_adapter.builds.programs import Programs
from asv_adapter.builds.pyproject import is_python_package
from asv_adapter.builds.wheel_files import Requirements, only_wheel, read_metadata
from asv_adapter.builds.wheels import WheelBuilder
from asv_adapter.errors import BuildError


class LocalPackages:
    """Lasts for one commit, and builds each package at most once."""

    def __init__(
        self, layout: Layout, programs: Programs, settings: BuildSettings, locator: PackageLocator
    ) -> None:
        self._builder = WheelBuilder(layout, programs, settings, self._split)
        self._settings = settings
        self._locator = locator
        self._folder = layout.work / "local-wheels"
        self._wheels: dict[Path, Path] = {}
        self._building: set[Path] = set()
        shutil.rmtree(self._folder, ignore_errors=True)

    def build(self, source: Path, output: Path) -> None:
        if source.resolve() in self._building:
            raise BuildError("The build requirements form a circle.", f"{source.name} needs itself to build")
        self._building.add(source.resolve())
        self._builder.build(source, output)
        self._building.remove(source.resolve())

    def of_project(self, source: Path, wheel: Path | None) -> Requirements:
        """All that must be installed for the project, whose own wheel comes last."""
        if wheel:
            self._wheels[source.resolve()] = wheel
            if not self._settings.with_dependencies:
                return Requirements([wheel], [])
        # A workspace's root need not be a package. uv then installs all the members.
        roots = [source] if wheel else self._locator.members(source).values()
        local, external = self._split([root.resolve().as_uri() for root in roots], source)
        return Requirements(local[::-1], external)

    def _split(self, requirements: Collection[str], asker: Path) -> Requirements:
        """Follow the requirements through the repository's packages, building each."""
        paths: dict[str, Path] = {}
        followed: set[tuple[Path, str]] = set()
        # Each entry is a requirement, the package that has it, and the extra of that package that is wanted.
        pending = [(Wanted.parse(text), asker, "") for text in sorted(requirements)]
        external: list[tuple[Wanted, Path, str]] = []
        while pending:
            wanted, asker, extra = entry = pending.pop(0)
            if not self._locator.applies(wanted.marker, extra):
                # The installer has the last word, since it asks the environment's own Python.
                external += [] if wanted.url or wanted.is_for_an_extra else [entry]
                continue
            path = paths.get(wanted.name) or self._locator.locate(wanted, asker)
            if not path:
                external.append(entry)
                continue
            metadata = read_metadata(self._wheel(path))
            if (name := canonicalize_name(metadata["Name"])) not in paths:
                paths[name] = path
                # Another package may already have asked for this one by its name alone.
                pending, external = [*pending, *external], []
            requires = [Wanted.parse(text) for text in metadata.get_all("Requires-Dist", [])]
            for extra in sorted({"", *wanted.extras}):
                if (path, extra) not in followed:
                    followed.add((path, extra))
                    pending += [(each, path if path.is_dir() else path.parent, extra) for each in requires]
        texts = {wanted.for_an_installer() for wanted, _, _ in external}
        return Requirements([self._wheel(path) for path in paths.values()], sorted(texts))

    def _wheel(self, path: Path) -> Path:
        if path.suffix == ".whl":
            return path
        if path.resolve() not in self._wheels:
            self._folder.mkdir(exist_ok=True)
            output = Path(tempfile.mkdtemp(dir=self._folder))
            source = path if path.is_dir() else _extract(path, output / "source")
            if not is_python_package(source):
                problem = "has no packaging metadata"
                raise BuildError(f"A path dependency {problem}.", f"The dependency {path.name} {problem}")
            self.build(source, output)
            self._wheels[path.resolve()] = only_wheel(output)
        return self._wheels[path.resolve()]


def _extract(archive: Path, folder: Path) -> Path:
    """The folder that holds the packaging files of a source distribution."""
    # Python 3.11 has had this filter only since 3.11.4.
    safely = {"filter": "data"} if hasattr(tarfile, "data_filter") and archive.suffix != ".zip" else {}
    try:
        shutil.unpack_archive(archive, folder, **safely)  # type: ignore[arg-type]
    except (shutil.ReadError, tarfile.TarError, EOFError) as error:
        raise BuildError("A path dependency is not a valid archive.", f"{archive.name}: {error}") from error
    entries = list(folder.iterdir())
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else folder
