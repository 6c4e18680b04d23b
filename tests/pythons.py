"""Other Pythons, for the tests of what runs in measured environments."""

import os
import subprocess
from pathlib import Path

import pytest


def find_python(version):
    """`.ci/run` installs those that the tests ask for. Elsewhere a missing one skips its test."""
    folders = [*os.get_exec_path(), *Path.home().glob(".pyenv/versions/*/bin")]
    for python in (Path(folder, f"python{version}") for folder in folders):
        # A pyenv shim exists for versions that it then refuses to run.
        if python.is_file() and subprocess.run([python, "-c", ""], capture_output=True).returncode == 0:
            return python
    return pytest.skip(f"Python {version} is not installed")
