"""Installing from the user's package index: by uv where it can follow pip's settings, else by pip."""

import configparser
import contextlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from asv import util
from uv import find_uv_bin

from asv_adapter.builds.failures import InstallerFailed
from asv_adapter.builds.programs import Programs
from asv_adapter.errors import UserError

# These may hold a password, and any user of the machine can read a command line. So uv gets them in
# variables. Each is a list, with the separator that uv expects.
_URL_LISTS = {
    "index-url": ("UV_INDEX_URL", " "),
    "extra-index-url": ("UV_EXTRA_INDEX_URL", " "),
    "find-links": ("UV_FIND_LINKS", ","),
    "constraint": ("UV_CONSTRAINT", " "),
}
# On uv's command line these would replace such a variable, where pip adds them to its settings.
_ADDING_OPTIONS = ("--extra-index-url", "--find-links", "--constraint", "-f", "-c")
_SWITCHES = ("no-index", "pre")
_VARIABLES = {"cert": "SSL_CERT_FILE", "client-cert": "SSL_CLIENT_CERT", "proxy": "ALL_PROXY"}
_WITHOUT_EFFECT_ON_THE_CHOICE = (
    "break-system-packages",
    "cache-dir",
    "config-file",
    "default-timeout",
    "disable-pip-version-check",
    "no-cache-dir",
    "no-color",
    "no-input",
    "no-python-version-warning",
    "no-warn-script-location",
    "progress-bar",
    "quiet",
    "require-virtualenv",
    "retries",
    "root-user-action",
    "timeout",
    "user",
    "verbose",
)


def pip_settings(environ: Mapping[str, str]) -> dict[str, str]:
    """What `pip install` would read from its files and variables, in pip's order of precedence."""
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
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for file in [] if named == os.devnull else [*files, Path(named)]:
        parser = configparser.RawConfigParser()
        parser.read(file)
        for section in sections.keys() & parser.sections():
            sections[section].update({_normal(key): value for key, value in parser.items(section)})
    variables = {_normal(name[4:]): value for name, value in environ.items() if name.startswith("PIP_")}
    layers = (sections["global"], sections["install"], variables)
    return {key: value for layer in layers for key, value in layer.items() if value}


def _normal(key: str) -> str:
    return key.lower().replace("_", "-").removeprefix("--")


def uv_equivalent(settings: Mapping[str, str]) -> tuple[list[str], dict[str, str]] | None:
    """uv's options and variables for pip's settings. None if one of them has no equivalent."""
    options = ["--index-strategy=unsafe-best-match"]  # pip's way of choosing among indexes
    variables = {}
    for key, value in settings.items():
        if key in _URL_LISTS:
            name, separator = _URL_LISTS[key]
            if any(separator in item for item in value.split()):
                return None
            variables[name] = separator.join(value.split())
        elif key == "trusted-host":
            options += [f"--{key}={item}" for item in value.split()]
        elif key in _SWITCHES:
            options += [f"--{key}"] * (value.lower() in ("1", "true", "yes", "on", "y", "t"))
        elif key in _VARIABLES:
            variables[_VARIABLES[key]] = value
        elif key not in _WITHOUT_EFFECT_ON_THE_CHOICE:
            return None
    return options, variables


def install_packages(programs: Programs, prefix: Path, arguments: Sequence[str], pip_prefix: Path) -> None:
    """Install into the environment at `prefix`. If pip is needed, that of `pip_prefix` is used."""
    python = prefix / "bin" / "python"
    # Relative paths in the matrix and in pip's settings start from the configuration's folder.
    cwd = Path(programs.environ["ASV_CONF_DIR"])
    # If uv fails, pip tries: it may have credentials that uv lacks, or accept an old package that uv refuses.
    with contextlib.suppress(util.ProcessError, configparser.Error):
        equivalent = uv_equivalent(pip_settings(programs.environ))
        if equivalent and not any(argument.startswith(_ADDING_OPTIONS) for argument in arguments):
            options, variables = equivalent
            uv = [find_uv_bin(), "pip", "install", "--no-config", "--python", str(python)]
            programs.guard([*uv, *options, *arguments], cwd, **variables)
            return
    if not (pip_prefix / "bin" / "pip3").exists():
        programs.guard([pip_prefix / "bin" / "python", "-I", "-m", "ensurepip", "--default-pip"], cwd)
    pip = [str(pip_prefix / "bin" / "python"), "-I", "-m", "pip"]
    pip += ["--python", str(python)] if prefix != pip_prefix else []
    try:
        programs.guard([*pip, "install", "--no-compile", *arguments], cwd)
    except util.ProcessError as error:
        # That is no fault of the commit, and must not be recorded as one.
        if "after connection broken" in error.stderr and "(from versions: none)" in error.stderr:
            raise UserError(
                "The package index does not answer. Check the network and pip's settings."
            ) from error
        raise InstallerFailed(error.args, error.retcode, error.stdout, error.stderr) from error
