"""Building a wheel with `build`, in an environment that is kept for each set of build requirements.

`build` has isolated environments of its own, but makes them anew each time, and only for our Python.
"""

import contextlib
import errno
import os
import shutil
import sys
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from asv import util

from asv_adapter.builds.index import install_packages
from asv_adapter.builds.layout import Layout, file_hash, fingerprint, read_note, write_note
from asv_adapter.builds.programs import Programs
from asv_adapter.errors import BuildError

_PACKAGING_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


def build_wheel(layout: Layout, programs: Programs, source: Path, output: Path) -> None:
    pyproject = source / "pyproject.toml"
    if not (pyproject.exists() or (source / "setup.py").exists()):
        pyproject.touch()  # `build` refuses a project that has only a setup.cfg.
    with _build_library() as build:
        declared = build.ProjectBuilder(source).build_system_requires

        def backend(further: Collection[str] = ()) -> Any:
            scripts = _build_environment(layout, programs, {*declared, *further}) / "bin"
            path = f"{scripts}{os.pathsep}{programs.environ['PATH']}"

            def call_hook(argv: Sequence[str], cwd: str, extra_environ: Mapping[str, str]) -> None:
                programs.guard([argv[0], "-I", *argv[1:]], source, PATH=path, **extra_environ)

            return build.ProjectBuilder(source, str(scripts / "python"), call_hook)

        # Asking the backend what else it requires costs a second import of it, which is most of a small
        # build. So the answer "nothing" is remembered. Others are not: they may name a version.
        paths = [source / name for name in _PACKAGING_FILES]
        files = {path.name: file_hash(path.resolve()) for path in paths if path.is_file()}
        requires_nothing = layout.work / "builders" / f"requires-nothing-{fingerprint(files)}"
        if requires_nothing.exists():
            try:
                backend().build("wheel", output)
                return
            except build.BuildBackendException:
                # The answer may depend on a file other than the packaging files.
                if not (further := backend().get_requires_for_build("wheel")):
                    raise
                requires_nothing.unlink()
        else:
            further = backend().get_requires_for_build("wheel")
            # A backend that lives in the repository can change while the packaging files do not.
            if not further and not (pyproject.exists() and b"backend-path" in pyproject.read_bytes()):
                requires_nothing.touch()
        backend(further).build("wheel", output)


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
        raise BuildError("pyproject.toml has no valid [build-system].", str(error)) from error
    except build.BuildBackendException as error:
        cause = error.exception
        if isinstance(cause, util.ProcessError):
            # Its command line is a script of pyproject-hooks, which would tell the user nothing.
            raise util.ProcessError(["The build backend"], cause.retcode, "", cause.stderr) from None
        if isinstance(cause, OSError) and cause.errno == errno.ENOSPC:
            raise cause from None
        raise BuildError("The build backend could not be called.", f"{error}\n{cause}") from error


def _build_environment(layout: Layout, programs: Programs, requirements: Collection[str]) -> Path:
    requires = sorted(requirements)
    prefix = layout.work / "builders" / fingerprint(requires)
    if not read_note(prefix / "ready.json"):
        shutil.rmtree(prefix, ignore_errors=True)
        programs.run([layout.python, "-I", "-m", "venv", "--without-pip", prefix], layout.prefix)
        if requires:
            install_packages(programs, prefix, ["--", *requires], layout.prefix)
        write_note(prefix / "ready.json", requires=requires)
    return prefix
