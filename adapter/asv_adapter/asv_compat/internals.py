"""Every private name of asv that we use. tests/asv_compat/test_internals.py checks each against asv."""

import codecs
import contextlib
import copy
import os
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from asv_adapter.records import Origin

Commands = str | list[str] | None
"""The value of `build_command` or its like in asv.conf.json."""


class Command(NamedTuple):
    """One of those commands, with its placeholders filled in."""

    argv: list[str]
    variables: dict[str, str]
    accepted_codes: set[int] | None
    """None if any exit code will do."""
    folder: str | None


class EnvironmentInternals:
    """The private side of one of asv's environments, of any type."""

    def __init__(self, env: Any) -> None:
        self._env = env

    @property
    def prefix(self) -> Path:
        return Path(self._env._path)

    @property
    def base_python(self) -> str:
        """The Python that a virtualenv is made from, or that an existing environment runs."""
        return str(self._env._executable)

    @property
    def asv_variables(self) -> dict[str, str]:
        """`ASV_ENV_DIR`, `ASV_COMMIT` and the others that asv gives to builds and benchmarks."""
        return dict(self._env._global_env_vars)

    @property
    def base_requirements(self) -> dict[str, str]:
        """What asv installs besides `requirements`. These do not show in names or results."""
        return dict(self._env._base_requirements)

    @property
    def install_settings(self) -> object:
        """The values of the config keys that affect an install, fit for JSON."""
        return self._env._get_install_checksum()

    def set_commit(self, commit: str) -> None:
        """Set `ASV_COMMIT` and `{commit}`."""
        self._env._set_commit_hash(commit)

    def set_config_folder(self, folder: Path) -> None:
        """Set `ASV_CONF_DIR` and `{conf_dir}`."""
        self._env._global_env_vars["ASV_CONF_DIR"] = str(folder)

    def set_build_folders(self, source: Path, output: Path | None) -> None:
        """Set `{build_dir}` and `{build_cache_dir}`, and their variables."""
        self._env._set_build_dirs(str(source), str(output) if output else None)

    def mark_installed(self, commit: str | None) -> None:
        """Store what `installed_commit_hash` returns. None makes asv install again."""
        self._env._set_installed_commit_hash(commit)

    def interpolate(self, commands: Commands) -> list[Command]:
        return [Command(*parts) for parts in self._env._interpolate_commands(commands)]


class CustomCreation:
    """Put first among an environment type's bases, to have asv's `create` call `populate`.

    It does not derive from Environment, because asv offers every such class as an environment type.
    """

    def populate(self) -> None:
        """Make the environment, whose folder does not exist yet."""
        raise NotImplementedError

    def _setup(self) -> None:
        self.populate()


def read_pyproject(folder: Path) -> dict[str, Any]:
    """Empty if the folder has no pyproject.toml. A byte order mark is skipped."""
    file = folder / "pyproject.toml"
    return tomllib.loads(file.read_text(encoding="utf-8-sig")) if file.is_file() else {}


def build_requirements(folder: Path) -> list[str] | None:
    """Those of the folder's pyproject.toml. None if that is broken."""
    try:
        return [str(text) for text in read_pyproject(folder).get("build-system", {}).get("requires", [])]
    except (OSError, ValueError, RecursionError, AttributeError, TypeError):
        return None


def _asv_can_read_pyproject(folder: Path) -> bool:
    """Unlike us, asv trips over a byte order mark, and over a folder of that name."""
    file = folder / "pyproject.toml"
    if build_requirements(folder) is None or file.is_dir():
        return False
    return not (file.is_file() and file.read_bytes().startswith(codecs.BOM_UTF8))


@contextlib.contextmanager
def tolerating_bad_pyproject(conf: Any) -> Iterator[Any]:
    """Gives the config to construct an environment with. Call `set_config_folder` on that afterwards.

    asv's constructor reads the pyproject.toml of the working folder, and raises if that is broken.
    It then runs in an empty folder instead.
    """
    if _asv_can_read_pyproject(Path.cwd()):
        yield conf
        return
    anywhere = copy.copy(conf)
    anywhere.env_dir = os.path.abspath(conf.env_dir)
    with tempfile.TemporaryDirectory() as empty, contextlib.chdir(empty):
        yield anywhere


def repository_folder(repo: Any) -> Path:
    """The local repository, or asv's mirror of a remote one."""
    return Path(repo._path)


def origin_of(results: Any) -> Origin:
    """Of one of asv's Results objects."""
    params, python, requirements = results.params, results._python, results._requirements
    return Origin(
        results.commit_hash,
        results.date,
        params["machine"],
        results.env_name,
        python,
        params,
        requirements,
        results.env_vars,
    )
