"""A project: its asv.conf.json, and the folders, suites and repository that it names."""

import contextlib
import dataclasses
import glob
import os
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import json5

from asv_adapter.errors import UserError
from asv_adapter.project import settings
from asv_adapter.project.git import Git
from asv_adapter.project.settings import Suite

CONFIG_NAMES = ("asv.conf.json", "asv.conf.jsonc")
MAX_CONFIG_BYTES = 256 * 1024
PLUGIN = ".asv_adapter.host.plugin"
GENERATED_MODULE = "translated.py"
CATALOG = "translated_catalog.json"
FOLDERS = {"results_dir": "results", "env_dir": "env", "html_dir": "html", "benchmark_dir": "benchmarks"}


def find_config(start: Path) -> Path | None:
    for folder in (start, *start.parents):
        for name in CONFIG_NAMES:
            if (folder / name).is_file():
                return folder / name
        if (folder / ".git").exists():
            break
    return None


def read_config(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise UserError(f"There is no file {path}. Check --config, or run `asv-adapter init SUITE...`.")
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise UserError(
            f"{path} is over the limit of {MAX_CONFIG_BYTES // 1024} KiB. List suites by pattern."
        )
    try:
        conf = json5.loads(path.read_text(encoding="utf-8-sig"), allow_duplicate_keys=False)
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8, the only encoding that asv reads. Save it as UTF-8.") from None
    except RecursionError:
        raise UserError(f"{path} is nested too deeply to be a config. Check its brackets.") from None
    except ValueError as error:
        raise UserError(
            f"{path} is not valid JSON: {str(error).replace('<string>:', 'line ')}. Correct it."
        ) from None
    if not isinstance(conf, dict):
        raise UserError(
            f"{path} does not hold a JSON object. Remove it, and run `asv-adapter init SUITE...`."
        )
    return conf


class Project:
    def __init__(self, path: Path, conf: dict[str, Any]) -> None:
        self.path, self.root, self.conf = path, path.parent, conf
        for key in conf.keys() - {"adapter"}:
            if settings.suggestion(key, ["adapter"]).startswith("Did") and "adapter" not in conf:
                raise UserError(f'{path.name} has an unknown key "{key}". Did you mean "adapter"?')
        self.settings = settings.parse(conf.get("adapter", {}), path.name)
        for key in ("repo", "project", *FOLDERS):
            if not isinstance(conf.get(key, ""), str):
                raise UserError(f'{path.name}: "{key}" is {conf[key]!r:.60}. Make it a string.')
        self.results_dir, self.env_dir, self.html_dir, self.benchmark_dir = (
            Path(os.path.normpath(self.root / conf.get(key, default))) for key, default in FOLDERS.items()
        )
        self.catalog_path = self.benchmark_dir / CATALOG

    @classmethod
    def load(cls, path: Path | None = None) -> Self:
        path = path or find_config(Path.cwd())
        if path is None:
            raise UserError(f"There is no asv.conf.json in {Path.cwd()}. Run `asv-adapter init` first.")
        return cls(path.parent.resolve() / path.name, read_config(path))

    @classmethod
    def that_owns(cls, results_dir: Path) -> Self | None:
        """The project around the results folder or the working folder, if these are its results."""
        results_dir = results_dir.resolve()
        for path in filter(None, map(find_config, (results_dir, Path.cwd()))):
            with contextlib.suppress(UserError):  # Results can be read without their config.
                if (project := cls.load(path)).results_dir.resolve() == results_dir:
                    return project
        return None

    @cached_property
    def suites(self) -> dict[str, Suite]:
        """By key, with patterns expanded. A later mention of a file replaces an earlier one."""
        suites = {}
        for suite in self.settings.suites:
            for path in self._expand(suite.path) if suite.path else [None]:
                expanded = dataclasses.replace(suite, path=path)
                suites[expanded.key] = expanded
        names: dict[str, str] = {}
        for key, suite in suites.items():
            if names.setdefault(suite.name, key) != key:
                raise UserError(
                    f"{self.path.name}: the suites {names[suite.name]} and {key} "
                    f"are both called {suite.name}. Remove or rename one."
                )
        if self.handwritten_files():
            folder = self.relative(self.benchmark_dir)
            timeout_s = self.conf.get("default_benchmark_timeout", 60.0)
            suites[folder] = Suite(path=folder, timeout_s=timeout_s, handwritten=True)
        return suites

    def check_suites(self) -> None:
        """Refuse suites that cannot work now, before anything waits or is written."""
        _ = self.suites

    def _expand(self, pattern: str) -> list[str]:
        pattern = pattern.replace("\\", "/")
        literal = (self.root / pattern).is_file()
        found = [pattern] if literal else sorted(glob.glob(pattern, root_dir=self.root, recursive=True))
        files = [self.relative(self.root / name) for name in found if (self.root / name).is_file()]
        if not files:
            raise UserError(
                f"{self.path.name}: the suite {pattern!r} matches no file in {self.root}. "
                'Correct it, or remove it from "suites".'
            )
        return files

    def relative(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.root)).as_posix()

    def handwritten_files(self) -> list[Path]:
        """The modules that asv would import, if any may hold benchmarks of the user's own."""
        files: list[Path] = []
        packages = [self.benchmark_dir]
        while packages:
            package = packages.pop()
            files += package.glob("*.py")
            packages += (marker.parent for marker in package.glob("*/__init__.py"))
        return sorted(f for f in files if f != self.benchmark_dir / GENERATED_MODULE and f.stat().st_size > 0)

    @cached_property
    def git(self) -> Git:
        local = self.root / self.conf.get("repo", ".")
        if local.is_dir():
            return Git(local.resolve())
        self.asv_repo().pull()  # asv keeps a mirror of a remote repository, named after the project.
        return Git(self.root / self.conf.get("project", "project"))

    def modified_files(self) -> list[str]:
        """The tracked files that differ from HEAD, our own aside."""
        return self.git.modified_files([self.path, self.catalog_path, self.results_dir, self.html_dir])

    @property
    def branches(self) -> list[str]:
        """The configured branches that exist here. A pull-request checkout has only HEAD."""
        named = [branch for branch in self.conf.get("branches", []) if branch and self.git.find(branch)]
        return named or ["HEAD"]

    @cached_property
    def asv_config(self) -> Any:
        """asv's own Config, with the project's plugins loaded. asv works from the config's folder."""
        from asv_adapter.asv_compat import asv_setup

        return asv_setup.config_of(self.root, self.conf)

    def asv_repo(self) -> Any:
        from asv_adapter.asv_compat import asv_setup

        return asv_setup.repo_of(self.asv_config)


def possible_modules(benchmark_dir: Path, benchmark: str) -> list[Path]:
    """The files that may define a hand-written benchmark, as a function or as a method."""
    parts = benchmark.split(".")
    return [benchmark_dir.joinpath(*parts[:-inner]).with_suffix(".py") for inner in (1, 2) if parts[:-inner]]
