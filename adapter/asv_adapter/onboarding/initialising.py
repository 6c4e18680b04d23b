"""`init`: writes or amends asv.conf.json, the generated module and the machine record."""

import glob
import json
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import json5

from asv_adapter.asv_compat import asv_setup
from asv_adapter.errors import UserError
from asv_adapter.files import write_atomically
from asv_adapter.onboarding import cmake, requirements
from asv_adapter.onboarding.config_text import ConfigText
from asv_adapter.project.git import Git
from asv_adapter.project.project import (
    CONFIG_NAMES,
    GENERATED_MODULE,
    PLUGIN,
    Project,
    find_config,
    read_config,
)
from asv_adapter.project.scanning import scan

SuiteEntry = str | dict[str, str]

ASV_BENCHMARK = re.compile(rb"def (time|timeraw|track|mem|peakmem)_")
GENERATED_MARK = '"""Written by `asv-adapter init`.'
GENERATED_TEXT = f'''{GENERATED_MARK} Offers the suites in asv.conf.json to asv."""

import importlib.util
import os

if "ASV_ADAPTER_BRIDGE" not in os.environ:
    raise ImportError('Add "{PLUGIN}" to "plugins" in asv.conf.json.')
if os.environ["ASV_ADAPTER_BRIDGE"]:
    _spec = importlib.util.spec_from_file_location("_asv_adapter_bridge", os.environ["ASV_ADAPTER_BRIDGE"])
    _bridge = importlib.util.module_from_spec(_spec)
    _spec.loader.exec_module(_bridge)
    _bridge.install(globals())
'''


def _what_colleagues_need(project: Project) -> str:
    pythons = [str(version) for version in project.conf.get("pythons", ()) if version != "same"]
    return (
        f"Check in {project.path.name} and {project.relative(project.benchmark_dir)}/. Plain `asv` now loads "
        "a plugin, and stops with ModuleNotFoundError without it. So colleagues and CI need asv-adapter in "
        "the environment that has asv: `pip install .` in a clone of asv-adapter, which is not on PyPI."
        + (f" They also need Python {' and '.join(pythons)} on PATH." if pythons else "")
    )


class Initialiser:
    def __init__(self, config: Path | None) -> None:
        existing = config if config and config.exists() else None if config else find_config(Path.cwd())
        self.conf = read_config(existing) if existing else {}
        self._is_new = existing is None
        self._top = Git(Path.cwd()).top_level() if self._is_new else Path.cwd()
        self.path = (existing or config or self._top / CONFIG_NAMES[0]).resolve()
        self.root = self.path.parent
        self.messages: list[str] = []
        self._files: list[Path] = []
        self._binaries: list[str] = []

    def run(
        self, arguments: Sequence[str], modules: Sequence[str], binaries: Sequence[str], python: str | None
    ) -> Project:
        if python and not re.fullmatch(r"same|(pypy)?3(\.\d+)?", python):
            raise UserError(f"--python {python} is not understood. Give a version such as 3.12, or `same`.")
        self._binaries += binaries
        suites = [entry for argument in arguments for entry in self._entries_for(argument)]
        suites += [{"module": module} for module in modules]
        is_empty = self._is_new or not Project(self.path, self.conf).suites
        searching = is_empty and not (arguments or modules or binaries)
        suites += self._with_benchmarks(self._tracked_candidates()) if searching else []
        native = (
            cmake.commands_for(self.root, self._binaries)
            if self._binaries or searching
            else cmake.NativeConfig({}, [])
        )
        suites += native.suites

        text = ConfigText(self._new_text() if self._is_new else self.path.read_bytes().decode())
        self._amend(text, suites, native.keys, python)
        project = Project(self.path, json5.loads(text.text))
        project.check_suites()
        write_atomically({self.path: text.text.encode(), **self._support_files(project)})
        asv_setup.machine_record()
        if not project.suites:
            self.messages.append(
                f"Found no Benchmark class and no Google Benchmark target in {self.root}. "
                "To measure, name the suites: `asv-adapter init SUITE...`. Importing results needs none."
            )
        if PLUGIN not in self.conf.get("plugins", ()):
            self.messages.append(_what_colleagues_need(project))
        return project

    def _relative(self, path: Path) -> str:
        return Path(os.path.relpath(path.parent.resolve() / path.name, self.root)).as_posix()

    def _entries_for(self, argument: str) -> list[SuiteEntry]:
        path = Path(argument)
        if argument.startswith("{env_dir}") or (
            path.is_file() and path.suffix != ".py" and os.access(path, os.X_OK)
        ):
            self._binaries.append(argument if argument.startswith("{") else self._relative(path))
            return []
        as_module = [self.root / base / f"{argument.replace('.', '/')}.py" for base in ("", "src")]
        if (
            not path.exists()
            and re.fullmatch(r"[\w.]+", argument)
            and any(file.is_file() for file in as_module)
        ):
            return [{"module": argument}]
        matches = [path] if path.exists() else [Path(name) for name in glob.glob(argument, recursive=True)]
        files = sorted(
            file for match in matches for file in (match.rglob("*.py") if match.is_dir() else [match])
        )
        if not matches:
            raise UserError(
                f"There is no file {argument}. Check the path; "
                "use --module for an installed module, or --binary for a program."
            )
        found = self._with_benchmarks(files)
        if not found:
            raise UserError(
                f"{argument} has no Benchmark class. A suite defines a subclass of tf.test.Benchmark or "
                "asv_adapter.Benchmark, with methods whose names start with `benchmark`."
            )
        # A quoted pattern stays one, so that it takes in new files.
        return (
            [self._relative(path)]
            if not path.exists() and len(found) == len(matches) == len(files)
            else found
        )

    def _with_benchmarks(self, files: Sequence[Path]) -> list[SuiteEntry]:
        found = [file for file in files if scan(file).has_benchmarks]
        self._files += found
        return [self._relative(file) for file in found]

    def _tracked_candidates(self) -> list[Path]:
        names = Git(self.root).output("ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.py")
        files = (self.root / name for name in names.split("\0") if name)
        return [file for file in files if file.is_file() and b"def benchmark" in file.read_bytes()]

    def _has_asv_benchmarks(self) -> bool:
        return any(ASV_BENCHMARK.search(file.read_bytes()) for file in self._modules())

    def _modules(self) -> list[Path]:
        files = (self.root / "benchmarks").glob("*.py")
        return [file for file in files if file.name not in ("__init__.py", GENERATED_MODULE)]

    def _may_use_benchmarks_folder(self) -> bool:
        """asv imports every module in its folder, which only its own benchmarks are written for."""
        holds_a_suite = any(file.resolve() in self._modules() for file in self._files)
        return not self._modules() or (self._has_asv_benchmarks() and not holds_a_suite)

    def _new_text(self) -> str:
        needed, unknown = requirements.suite_requirements(self._top, self._files)
        self._mention_requirements(unknown)
        self.conf = {
            "version": 1,
            "project": requirements.project_name(self._top),
            "repo": Path(os.path.relpath(self._top, self.root)).as_posix(),
            "branches": [Git(self._top).branch()],
            "matrix": {"req": dict.fromkeys(needed, "")},
            "benchmark_dir": "benchmarks" if self._may_use_benchmarks_folder() else "asv_benchmarks",
            **{f"{name}_dir": f".asv/{name}" for name in ("env", "results", "html")},
        }
        # Forking asv's processes is 40 times quicker, and safe while they import none of the user's code.
        if os.name == "posix" and not (self._has_asv_benchmarks() and self._may_use_benchmarks_folder()):
            self.conf["launch_method"] = "forkserver"
        text = ConfigText("{\n}\n")
        for key, value in self.conf.items():
            text.set((key,), value)
        return text.text

    def _amend(
        self, text: ConfigText, suites: Sequence[SuiteEntry], commands: dict[str, Any], python: str | None
    ) -> None:
        conf = self.conf
        known = Project(self.path, conf).settings.suites
        kind = conf.get("environment_type")
        # Ours keeps virtualenv's names, and so its results. Rules that name the type would stop matching.
        has_rules = "environment_type" in json.dumps([conf.get("include"), conf.get("exclude")])
        if python == "same":
            text.set(("environment_type",), "existing")
        elif (kind in (None, "virtualenv") and not has_rules) or (kind == "existing" and python):
            text.set(("environment_type",), "adapter" if os.name == "posix" else "virtualenv")
        if python or self._is_new:
            text.set(("pythons",), [python or f"{sys.version_info.major}.{sys.version_info.minor}"])
        if commands and json5.loads(text.text).get("environment_type") != "adapter":
            self.messages.append(
                'The build commands need "environment_type": "adapter" to find their programs.'
            )
        for key, value in commands.items():
            if key not in conf:
                text.set((key,), value)
            elif conf[key] != value:
                self.messages.append(
                    f'"{key}" is kept. Make sure that it does the work of {json.dumps(value)}.'
                )
        if PLUGIN not in conf.get("plugins", ()):
            text.append(("plugins",), PLUGIN)
        if self._is_new and not suites:
            text.set(("adapter", "suites"), [])  # Shows where they go.
        covered = {suite.key for suite in known}
        covered |= {
            name
            for suite in known
            if suite.path
            for name in glob.glob(suite.path, root_dir=self.root, recursive=True)
        }
        for suite in suites:
            key = suite if isinstance(suite, str) else next(iter(suite.values()))
            if key not in covered:
                covered.add(key)
                text.append(("adapter", "suites"), suite)
        if not self._is_new and self._files:
            self._advise_existing_project()

    def _advise_existing_project(self) -> None:
        """These settings bear on the project's own results, so they are the user's to change."""
        listed = json.dumps(self.conf.get("matrix", {}))
        needed, unknown = requirements.suite_requirements(self.root, self._files)
        missing = [name for name in needed + unknown if name not in listed]
        if self.conf.get("environment_type") != "existing":
            self._mention_requirements(missing)
        if "launch_method" not in self.conf:
            self.messages.append(
                'With "launch_method": "forkserver", stock asv spends 5 ms on a series instead of 200.'
            )

    def _mention_requirements(self, names: Sequence[str]) -> None:
        if names:
            remedy = 'Unless the project installs that, add it to "matrix".'
            self.messages.append(f"The suites import {', '.join(names)}. {remedy}")

    def _support_files(self, project: Project) -> dict[Path, bytes]:
        module = project.benchmark_dir / GENERATED_MODULE
        if module.exists() and not module.read_bytes().startswith(GENERATED_MARK.encode()):
            raise UserError(f"{module} exists, and `init` needs that name. Rename it, and run `init` again.")
        wanted = {project.benchmark_dir / "__init__.py": b""}
        if self._is_new:
            wanted[self.root / ".asv" / ".gitignore"] = b"*\n"
        return {
            module: GENERATED_TEXT.encode(),
            **{path: text for path, text in wanted.items() if not path.exists()},
        }
