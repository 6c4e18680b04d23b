"""An asv environment over a scratch repository, driven in this process."""

import json
import subprocess
import zipfile

from asv.config import Config
from asv.environment import get_environments
from asv.repo import get_repo

from asv_adapter.builds.installing import install
from tests.projects import PYPROJECT


class Installs:
    def __init__(self, project, /, **keys):
        self.project = project
        defaults = {"project": "demo", "environment_type": "adapter", "branches": ["HEAD"]}
        paths = {"repo": str(project.root), "env_dir": str(project.root.parent / "env")}
        self.conf = Config.from_json({**defaults, **paths, **keys})
        self.repo = get_repo(self.conf)
        (self.env,) = get_environments(self.conf, None)

    def install(self, commit):
        self.build = install(self.env, self.conf, self.repo, commit)
        return self.build

    def output(self, *argv):
        options = {"env": self.build.environ, "cwd": "/", "capture_output": True, "text": True}
        done = subprocess.run(argv, **options)
        return done.stdout.strip() if done.returncode == 0 else done.stderr.strip().splitlines()[-1]

    def value(self, commit, expression):
        """Install, then print `module.attribute`, or else the error."""
        module = expression.rpartition(".")[0]
        return self.output(self.install(commit).python, "-c", f"import {module}; print({expression})")


def write_wheel(folder, name, version, requires=(), module=None):
    info = f"{name}-{version}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    files = {
        f"{module or name}/__init__.py": f"VERSION = '{version}'\n",
        f"{info}/METADATA": "\n".join([*metadata, *(f"Requires-Dist: {r}" for r in requires), ""]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{file},,\n" for file in [*files, f"{info}/RECORD"])
    folder.mkdir(exist_ok=True)
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for file, text in files.items():
            wheel.writestr(file, text)
    return path


MISSING = "ModuleNotFoundError"


def flit(value, **files):
    return {"pyproject.toml": PYPROJECT, "demo/__init__.py": f"X = {value}", **files}


def requiring(*requirements):
    return {**flit(1), "pyproject.toml": f"{PYPROJECT}dependencies = {json.dumps(requirements)}"}


def backend(requires, name):
    return f'[build-system]\nrequires = {json.dumps(requires)}\nbuild-backend = "{name}"\n'


METADATA = '[project]\nname = "demo"\nversion = "1"\n'
