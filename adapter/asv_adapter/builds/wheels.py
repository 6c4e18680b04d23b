"""Building a wheel with `build`, in an environment that is kept for each set of build requirements.

`build` has isolated environments of its own, but makes them anew each time, and only for our Python.
"""

import contextlib
import os
import shutil
import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from asv import util

from asv_adapter.builds.index import install_packages
from asv_adapter.builds.layout import Layout, file_hash, fingerprint, read_note, write_note
from asv_adapter.builds.pip_settings import BuildSettings
from asv_adapter.builds.programs import Programs
from asv_adapter.builds.wheel_files import Requirements, extract
from asv_adapter.errors import BuildError

_PACKAGING_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
# In a build environment: the build requirements that come from the repository, and so change with the commit.
_LOCAL_FOLDER = "from-the-commit"


class WheelBuilder:
    def __init__(
        self,
        layout: Layout,
        programs: Programs,
        settings: BuildSettings,
        split: Callable[[Collection[str], Path], Requirements],
    ) -> None:
        """`split` takes the requirements of a folder, and builds those that are in the repository."""
        self._layout = layout
        self._programs = programs
        self._settings = settings
        self._split = split

    def build(self, source: Path, output: Path) -> None:
        pyproject = source / "pyproject.toml"
        if not (pyproject.exists() or (source / "setup.py").exists()):
            pyproject.touch()  # `build` refuses a project that has only a setup.cfg.
        options = self._settings.config_settings or None
        with _build_library() as build:
            declared = build.ProjectBuilder(source).build_system_requires
            if not self._settings.isolated:
                self._backend(build, source, self._layout.prefix).build("wheel", output, options)
                return

            def backend(further: Collection[str] = ()) -> Any:
                return self._backend(
                    build, source, self._environment(self._split({*declared, *further}, source))
                )

            # Asking the backend what else it requires costs a second import of it, which is most of a small
            # build. So the answer "nothing" is remembered. Others are not: they may name a version.
            paths = [source / name for name in _PACKAGING_FILES]
            files = {path.name: file_hash(path.resolve()) for path in paths if path.is_file()}
            question = fingerprint([files, self._settings])
            requires_nothing = self._layout.work / "builders" / f"requires-nothing-{question}"
            if requires_nothing.exists():
                try:
                    backend().build("wheel", output, options)
                    return
                except build.BuildBackendException:
                    # The answer may depend on a file other than the packaging files.
                    if not (further := backend().get_requires_for_build("wheel", options)):
                        raise
                    requires_nothing.unlink()
            else:
                further = backend().get_requires_for_build("wheel", options)
                # A backend that lives in the repository can change while the packaging files do not.
                in_tree = pyproject.exists() and b"backend-path" in pyproject.read_bytes()
                if not (further or in_tree or self._split(declared, source).local):
                    requires_nothing.touch()
            backend(further).build("wheel", output, options)

    def _backend(self, build: Any, source: Path, prefix: Path) -> Any:
        folders = [prefix / _LOCAL_FOLDER / "bin", prefix / "bin", self._programs.environ["PATH"]]
        path = os.pathsep.join(map(str, folders))

        def call_hook(argv: Sequence[str], cwd: str, extra_environ: Mapping[str, str]) -> None:
            self._programs.guard([argv[0], "-I", *argv[1:]], source, PATH=path, **extra_environ)

        return build.ProjectBuilder(source, str(prefix / "bin" / "python"), call_hook)

    def _environment(self, requirements: Requirements) -> Path:
        requires, constraints = requirements.external, self._settings.constraints
        builder = Layout(self._layout.work / "builders" / fingerprint([requires, constraints]))
        prefix = builder.prefix
        if not read_note(prefix / "ready.json"):
            shutil.rmtree(prefix, ignore_errors=True)
            venv = [str(self._layout.python), "-I", "-m", "venv", "--without-pip", str(prefix)]
            self._programs.run(venv, self._layout.prefix)
            if requires:
                # Here the build constraints take the place of the ordinary ones.
                environ = {**self._programs.environ, "PIP_CONSTRAINT": " ".join(constraints) or os.devnull}
                programs = self._programs._replace(environ=environ)
                install_packages(programs, prefix, ["--", *requires], self._layout.prefix)
            write_note(prefix / "ready.json", requires=requires)
        _replace_local_packages(builder, requirements.local)
        return prefix


def _replace_local_packages(builder: Layout, wheels: Sequence[Path]) -> None:
    folder, hook = builder.prefix / _LOCAL_FOLDER, builder.site / f"{_LOCAL_FOLDER}.pth"
    shutil.rmtree(folder, ignore_errors=True)
    hook.unlink(missing_ok=True)
    for wheel in wheels:
        extract(wheel, folder, folder / "lib", builder.python)
    if wheels:
        # They come first, because another build requirement may have pulled in their releases.
        site = ascii(str(folder / "lib"))
        hook.write_text(f"import site, sys; sys.path.insert(0, {site}); site.addsitedir({site})\n")


@contextlib.contextmanager
def _build_library() -> Iterator[Any]:
    """The `build` package, with its errors turned into ours, and without the backend's warnings."""
    # Under `python -m asv` the working folder comes first, and many projects have a build.py there.
    search_path = sys.path
    sys.path = [folder for folder in search_path if os.path.realpath(folder) != os.getcwd()]
    try:
        import build
    finally:
        sys.path = search_path
    try:
        with warnings.catch_warnings(action="ignore"):
            yield build
    except build.BuildException as error:
        raise BuildError(
            "pyproject.toml has no valid [build-system].", str(error), despite_submodules=True
        ) from error
    except build.BuildBackendException as error:
        cause = error.exception
        if isinstance(cause, util.ProcessError):
            # Its command line is a script of pyproject-hooks, which would tell the user nothing.
            raise util.ProcessError(["The build backend"], cause.retcode, "", cause.stderr) from None
        if isinstance(cause, OSError):
            raise cause from None
        raise BuildError("The build backend could not be called.", f"{error}\n{cause}") from error
