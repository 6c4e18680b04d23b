"""Building a wheel, in a build environment that is kept for each set of build requirements."""

import json
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from asv_adapter.builds.index import install_packages
from asv_adapter.builds.layout import Layout, fingerprint, read_note, write_note
from asv_adapter.builds.programs import Programs
from asv_adapter.builds.pyproject import BuildSystem

_DRIVER = Path(__file__).with_name("backend_driver.py")


def build_wheel(layout: Layout, programs: Programs, system: BuildSystem, source: Path, output: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        answer = Path(scratch, "requires.json")

        def call(requires: Sequence[str], ask: bool) -> None:
            scripts = _build_environment(layout, programs, requires) / "bin"
            request = {**system._asdict(), "ask": ask, "answer": str(answer), "output": str(output)}
            path = f"{scripts}{os.pathsep}{programs.environ['PATH']}"
            programs.guard([scripts / "python", "-I", _DRIVER, json.dumps(request)], source, PATH=path)

        call(system.requires, ask=True)
        if answer.exists() and (further := json.loads(answer.read_bytes())):
            call([*system.requires, *further], ask=False)


def _build_environment(layout: Layout, programs: Programs, requires: Sequence[str]) -> Path:
    requires = sorted(set(requires))
    prefix = layout.work / "builders" / fingerprint(requires)
    if not read_note(prefix / "ready.json"):
        shutil.rmtree(prefix, ignore_errors=True)
        programs.run([layout.python, "-I", "-m", "venv", "--without-pip", prefix], layout.prefix)
        if requires:
            install_packages(programs, prefix, ["--", *requires], layout.prefix)
        write_note(prefix / "ready.json", requires=requires)
    return prefix
