"""The versions of what is installed in a measured environment."""

import json
import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from asv_adapter.builds.build import Build
from asv_adapter.errors import UserError
from asv_adapter.process.guarded import BOOT

_SCRIPT = str(Path(BOOT).with_name("describe_python.py"))
_METADATA = re.compile(r"([^-]+)-([^-]+)(-py[\d.]+)?\.(dist|egg)-info")
_interpreters: dict[tuple[str, str | None], dict[str, Any]] = {}


def installed_packages(build: Build) -> Mapping[str, str]:
    """By name, with Python's own. Folder names tell, at a hundredth of the cost of reading the metadata."""
    key = build.python, build.environ.get("PYTHONPATH")
    if key not in _interpreters:
        done = subprocess.run([build.python, _SCRIPT], env=build.environ, capture_output=True, text=True)
        if done.returncode:
            raise UserError(
                f"{build.python} does not start: {done.stderr.strip()[-500:]} Mend that environment."
            )
        _interpreters[key] = json.loads(done.stdout.splitlines()[-1])
    versions = {"python": _interpreters[key]["python"]}
    for folder in filter(os.path.isdir, _interpreters[key]["path"]):
        for match in filter(None, map(_METADATA.fullmatch, sorted(os.listdir(folder)))):
            versions.setdefault(re.sub(r"[_.]+", "-", match[1]).lower(), match[2])
    return versions
