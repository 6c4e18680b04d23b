"""What pip would read from its files and variables, and what that means for a build."""

import configparser
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from asv_adapter.builds.layout import file_hash, fingerprint
from asv_adapter.errors import UserError


class BuildSettings(NamedTuple):
    """Those of pip's settings that can change what is built."""

    config_settings: dict[str, str | list[str]]
    constraints: dict[str, str]
    """For the build requirements: each file or URL, with the hash of the file."""
    isolated: bool
    with_dependencies: bool
    any_python: bool


def pip_settings(environ: Mapping[str, str]) -> dict[str, str]:
    """Those of `pip install`."""
    return _merged(_layers(environ, "install"))


def build_settings(environ: Mapping[str, str], pip_version: tuple[int, ...]) -> BuildSettings:
    """asv builds with `pip wheel`, and installs with `pip install`."""
    layers = _layers(environ, "wheel")
    building, installing = _merged(layers), pip_settings(environ)
    # Before 26.2, pip let ordinary constraints reach the build requirements too.
    inherited = installing.get("constraint", "") if pip_version < (26, 2) else ""
    names = building.get("build-constraint", inherited).split()
    return BuildSettings(
        _config_settings([layer["config-settings"] for layer in layers if "config-settings" in layer]),
        {name: _constraints_hash(name, environ) for name in names},
        # A quirk of pip: PIP_NO_BUILD_ISOLATION=0 is what turns isolation off.
        isolated=is_true(building.get("no-build-isolation", "1")),
        with_dependencies=not is_true(installing.get("no-deps", installing.get("no-dependencies", ""))),
        any_python=is_true(installing.get("ignore-requires-python", "")),
    )


def install_constraints(environ: Mapping[str, str]) -> list[str]:
    """For the dependencies: the hash of each file of constraints, or of its name if it is not local."""
    names = pip_settings(environ).get("constraint", "").split()
    # A URL may hold a password, and the result is written to a note.
    return sorted({_constraints_hash(n, environ) or fingerprint(n) for n in names if n != os.devnull})


def _constraints_hash(name: str, environ: Mapping[str, str]) -> str:
    file = Path(environ["ASV_CONF_DIR"], unquote(urlsplit(name).path) if name.startswith("file:") else name)
    return file_hash(file.resolve()) if file.is_file() else ""


def is_true(value: str) -> bool:
    return value.lower() in ("1", "true", "yes", "on", "y", "t")


def _config_settings(pairs: list[str]) -> dict[str, str | list[str]]:
    """Unlike other settings, these add up: pip takes one KEY=VALUE from each layer."""
    values: dict[str, list[str]] = {}
    for key, equals, value in (pair.partition("=") for pair in pairs):
        if not equals:
            raise UserError(
                "pip's config-settings has no `=`. Write it as KEY=VALUE, in PIP_CONFIG_SETTINGS or pip.conf."
            )
        values.setdefault(key, []).append(value)
    return {key: given if len(given) > 1 else given[0] for key, given in values.items()}


def _layers(environ: Mapping[str, str], command: str) -> list[dict[str, str]]:
    """The section [global], the command's own, and the variables. Later ones take precedence."""
    sections: dict[str, dict[str, str]] = {"global": {}, command: {}}
    for file in _files(environ):
        parser = configparser.RawConfigParser()
        try:
            parser.read(file)
        except (configparser.Error, UnicodeError) as error:
            # The error's own text quotes a line, which may hold a password.
            raise UserError(f"pip cannot read {file} ({type(error).__name__}). Correct it.") from None
        for section in sections.keys() & parser.sections():
            sections[section].update({_normal(key): value for key, value in parser.items(section)})
    variables = {_normal(name[4:]): value for name, value in environ.items() if name.startswith("PIP_")}
    return [{k: v for k, v in layer.items() if v} for layer in (*sections.values(), variables)]


def _merged(layers: list[dict[str, str]]) -> dict[str, str]:
    return {key: value for layer in layers for key, value in layer.items()}


def _files(environ: Mapping[str, str]) -> list[Path]:
    home = Path(environ.get("HOME") or Path.home())
    shared = (environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    files = [
        *(Path(folder, "pip/pip.conf") for folder in shared),
        Path("/etc/pip.conf"),
        Path("/Library/Application Support/pip/pip.conf"),
    ]
    named = environ.get("PIP_CONFIG_FILE", "")
    if not os.path.exists(named):
        files += [
            home / ".pip/pip.conf",
            Path(environ.get("XDG_CONFIG_HOME") or home / ".config", "pip/pip.conf"),
            home / "Library/Application Support/pip/pip.conf",
        ]
    return [] if named == os.devnull else [*files, Path(named)]


def _normal(key: str) -> str:
    return key.lower().replace("_", "-").removeprefix("--")
