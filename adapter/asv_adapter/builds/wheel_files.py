"""Reading and extracting wheels."""

import contextlib
import zipfile
from collections.abc import Iterator
from email.message import Message
from email.parser import HeaderParser
from pathlib import Path
from typing import NamedTuple

import installer
from installer.destinations import SchemeDictionaryDestination
from installer.exceptions import InstallerError
from installer.sources import WheelFile

from asv_adapter.errors import BuildError


class Requirements(NamedTuple):
    local: list[Path]
    """The wheels of those that are in the repository."""
    external: list[str]
    """The rest, as an installer takes them."""


def only_wheel(output: Path) -> Path:
    wheels = list(output.glob("*.whl"))
    if len(wheels) != 1:
        raise BuildError(
            f"The build left {len(wheels)} wheels in {{build_cache_dir}}. "
            "Have build_command leave one, or set install_command."
        )
    return wheels[0]


def read_metadata(wheel: Path) -> Message:
    with _opened(wheel) as source:
        metadata = HeaderParser().parsestr(source.read_dist_info("METADATA"))
        if "Name" not in metadata:
            raise ValueError("its METADATA has no Name")
        return metadata


def extract(wheel: Path, prefix: Path, site: Path, python: Path) -> str:
    """Returns the name of the .dist-info folder. Scripts will run under `python`."""
    folders = {"purelib": site, "platlib": site, "data": prefix}
    folders |= {"scripts": prefix / "bin", "headers": prefix / "include"}
    scheme = {kind: str(folder) for kind, folder in folders.items()}
    destination = SchemeDictionaryDestination(scheme, str(python), "posix", overwrite_existing=True)
    with _opened(wheel) as source:
        installer.install(source, destination, {"INSTALLER": b"asv-adapter\n"})
        return source.dist_info_dir


@contextlib.contextmanager
def _opened(wheel: Path) -> Iterator[WheelFile]:
    try:
        with WheelFile.open(wheel) as source:
            yield source
    except (InstallerError, zipfile.BadZipFile, KeyError, ValueError) as error:
        raise BuildError("The wheel is not valid.", f"{wheel.name} is not a valid wheel: {error}") from error
