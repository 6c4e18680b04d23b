"""Installing from the user's package index: by uv where it can follow pip's settings, else by pip."""

import contextlib
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from asv import util
from uv import find_uv_bin

from asv_adapter.builds.failures import InstallerFailed
from asv_adapter.builds.machine_faults import INDEX_DOWN, index_failed
from asv_adapter.builds.pip_settings import is_true, pip_settings
from asv_adapter.builds.programs import Programs
from asv_adapter.errors import UserError
from asv_adapter.messages import without_credentials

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
# uv's other variables could outrank pip's settings, so uv does not get them.
_HARMLESS_UV_VARIABLES = ("UV_CACHE_DIR", "UV_NO_CACHE", "UV_CONCURRENT_", "UV_HTTP_")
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
_BAD_SETTING = re.compile(r"Could not open (requirements|constraint) file.*|.* is not a valid value for .*")


def uv_equivalent(settings: Mapping[str, str]) -> tuple[list[str], dict[str, str]] | None:
    """uv's options and variables for pip's settings. None if one of them has no equivalent."""
    options = ["--index-strategy=unsafe-best-match"]  # pip's way of choosing among indexes
    variables = {}
    for key, value in settings.items():
        if value == os.devnull and key.endswith("constraint"):
            continue
        if key in _URL_LISTS:
            name, separator = _URL_LISTS[key]
            if any(separator in item for item in value.split()):
                return None
            variables[name] = separator.join(value.split())
        elif key == "trusted-host":
            options += [f"--{key}={item}" for item in value.split()]
        elif key in _SWITCHES:
            options += [f"--{key}"] * is_true(value)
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
    with contextlib.suppress(util.ProcessError):
        equivalent = uv_equivalent(pip_settings(programs.environ))
        if equivalent and not any(argument.startswith(_ADDING_OPTIONS) for argument in arguments):
            options, variables = equivalent
            uv = [find_uv_bin(), "pip", "install", "--no-config", "--python", str(python)]
            environ = {
                name: value
                for name, value in programs.environ.items()
                if not name.startswith("UV_") or name.startswith(_HARMLESS_UV_VARIABLES)
            }
            programs._replace(environ=environ).guard([*uv, *options, *arguments], cwd, **variables)
            return
    if not (pip_prefix / "bin" / "pip3").exists():
        programs.guard([pip_prefix / "bin" / "python", "-I", "-m", "ensurepip", "--default-pip"], cwd)
    pip = [str(pip_prefix / "bin" / "python"), "-I", "-m", "pip"]
    pip += ["--python", str(python)] if prefix != pip_prefix else []
    # Only pip's full log tells an index that failed from one that lacks the package.
    with tempfile.NamedTemporaryFile("r", encoding="utf-8", errors="replace") as log:
        try:
            programs.guard([*pip, "install", "--no-compile", *arguments], cwd, PIP_LOG=log.name)
        except util.ProcessError as error:
            logged = without_credentials(re.sub(r"(?m)^\d{4}-\S+ ", "", log.read()))
            if index_failed(logged):
                raise UserError(INDEX_DOWN) from error
            # With a log, pip writes the output of a dependency's build only there.
            output = logged if "See above for output" in error.stderr else error.stderr
            if unusable := _BAD_SETTING.search(output):
                raise UserError(f"{unusable[0]}\nCorrect pip's settings, or the matrix.") from error
            raise InstallerFailed(error.args, error.retcode, error.stdout, output) from error
