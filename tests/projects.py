"""A scratch git repository, driven through the installed commands."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import json5

BIN = Path(sys.executable).parent

PYPROJECT = """
[build-system]
requires = ["flit_core>=3.4"]
build-backend = "flit_core.buildapi"

[project]
name = "demo"
version = "1.0"
description = "A test project"
"""


class Project:
    def __init__(self, folder):
        self.root = folder / "repo"
        self.root.mkdir()
        home = folder / "home"
        home.mkdir()
        # A home of its own keeps asv's machine file apart; caches and index settings stay shared.
        self.environ = {
            "XDG_CACHE_HOME": str(Path.home() / ".cache"),
            "XDG_CONFIG_HOME": str(Path.home() / ".config"),
            **os.environ,
            "HOME": str(home),
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        }
        self.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        self.git("init", "-q", "-b", "main")
        self.git("config", "user.name", "Test")
        self.git("config", "user.email", "test@example.invalid")

    def write(self, files):
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")

    def commit(self, files=None, message="Change"):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def run(self, *argv, code=0, **options):
        """Run a command, and check its exit code unless `code` is None."""
        options = {"cwd": self.root, "env": self.environ, "timeout": 600, **options}
        done = subprocess.run([str(arg) for arg in argv], capture_output=True, text=True, **options)
        assert code is None or done.returncode == code, (
            f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        )
        return done

    def git(self, *args):
        return self.run("git", *args).stdout.strip()

    def adapter(self, *args, **options):
        return self.run(BIN / "asv-adapter", *args, **options)

    def asv(self, *args, **options):
        return self.run(BIN / "asv", *args, **options)

    def configure(self, adapter=None, **keys):
        """Set top-level keys of asv.conf.json, and keys of its "adapter" section."""
        path = self.root / "asv.conf.json"
        config = {**json5.loads(path.read_text()), **keys}
        config.setdefault("adapter", {}).update(adapter or {})
        path.write_text(json.dumps(config, indent=2))

    @property
    def results_dir(self):
        return self.root / ".asv" / "results"
