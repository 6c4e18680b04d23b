"""The environment type "adapter": asv's virtualenv, with quick builds and quicker switches."""

import contextlib
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from asv import util
from asv.console import log
from asv.plugins.virtualenv import Virtualenv

from asv_adapter.asv_compat.internals import (
    Commands,
    CustomCreation,
    EnvironmentInternals,
    build_requirements,
    repository_folder,
    tolerating_bad_pyproject,
)
from asv_adapter.builds import submodules
from asv_adapter.builds.cache import DEFAULT_BUILDS, BuildCache
from asv_adapter.builds.checkout import Checkout
from asv_adapter.builds.dependencies import Dependencies
from asv_adapter.builds.failures import is_independent_of_submodules, summary
from asv_adapter.builds.inventory import Inventory, is_editable, note_install
from asv_adapter.builds.layout import INCREMENTAL_FOLDER, Layout, fingerprint, read_note, write_note
from asv_adapter.builds.local_packages import LocalPackages
from asv_adapter.builds.locating import PackageLocator
from asv_adapter.builds.machine_faults import check_machine, refuse_windows
from asv_adapter.builds.pip_settings import BuildSettings, build_settings
from asv_adapter.builds.programs import Programs, without_repository
from asv_adapter.builds.pyproject import is_python_package
from asv_adapter.builds.trees import Tree, remove
from asv_adapter.builds.unpacking import Unpacker
from asv_adapter.builds.wheel_files import only_wheel
from asv_adapter.errors import BuildError, UserError
from asv_adapter.guest import runner_internals

BEFORE_INSTALL: list[Callable[[], object]] = []
"""Each is called before an environment's installed files change."""

_SEEDS = ("pip+pip", "pip+setuptools", "pip+wheel")
_ALWAYS_INSTALLED = ("pip+asv_runner", "pip+pympler", *_SEEDS)
# An entry of its own, so that it also bounds an asv_runner that the matrix or ASV_RUNNER_PATH chose.
_RUNNER_BOUND = {f"pip+asv_runner{runner_internals.SUPPORTED}": ""}


def benchmark_environ(env: Any, variables: dict[str, str]) -> dict[str, str]:
    """What asv's `run_executable` gives a program, with these variables of the matrix."""
    internals = EnvironmentInternals(env)
    environ = {**os.environ, **variables, **internals.asv_variables, "PIP_USER": "false"}
    environ["PATH"] = os.pathsep.join(filter(None, [f"{internals.prefix}/bin", environ.get("PATH")]))
    if env.tool_name == "conda":
        environ["PYTHONNOUSERSITE"] = "True"
    environ.pop("PYTHONPATH", None)
    if "ASV_PYTHONPATH" in environ:
        environ["PYTHONPATH"] = environ.pop("ASV_PYTHONPATH")
    return environ


def existing_environ(environ: Mapping[str, str]) -> dict[str, str]:
    """In an existing environment asv keeps PYTHONPATH, and puts what ASV_PYTHONPATH adds before it."""
    kept, first = (environ.get(name, "").split(os.pathsep) for name in ("PYTHONPATH", "ASV_PYTHONPATH"))
    if not (added := [folder for folder in first if folder and folder not in kept]):
        return dict(environ)
    return {**environ, "PYTHONPATH": os.pathsep.join(filter(None, [*added, *kept]))}


class AdapterEnvironment(CustomCreation, Virtualenv):  # type: ignore[misc]
    tool_name = "adapter"

    def __init__(self, conf: Any, python: str, requirements: dict[str, str], tagged_env_vars: Any) -> None:
        from_matrix = set(requirements)
        with tolerating_bad_pyproject(conf) as usable_conf:
            super().__init__(usable_conf, python, requirements, tagged_env_vars)
        self._asv = EnvironmentInternals(self)
        self._asv.set_config_folder(Path.cwd())
        self._config = conf
        self._layout = Layout(self._asv.prefix)
        self._ready = self._layout.work / "ready.json"
        self._added = self._layout.work / "added.json"
        self._source: Path = self._layout.checkout / (conf.repo_subdir or "")
        self._builds = BuildCache(
            self._layout.work / "builds", getattr(conf, "build_cache_size", DEFAULT_BUILDS)
        )
        self._purpose = {"at": str(self._layout.prefix)}  # A virtualenv cannot be moved.
        self._wanted = {
            key: version
            for key, version in (dict.fromkeys(_SEEDS, "") | self._asv.base_requirements).items()
            if key in _ALWAYS_INSTALLED or key in from_matrix
        } | self.requirements
        self._told_missing: set[str] = set()

    @property
    def name(self) -> str:
        """That of the equal virtualenv, so that its results carry on."""
        return Virtualenv.tool_name + super().name.removeprefix(self.tool_name)  # type: ignore[no-any-return]

    @property
    def _programs(self) -> Programs:
        environ = without_repository(benchmark_environ(self, self.build_env_vars))
        return Programs(
            {"CMAKE_BUILD_PARALLEL_LEVEL": str(os.cpu_count() or 1), **environ}, self._config.install_timeout
        )

    @cached_property
    def _checkout(self) -> Checkout:
        return Checkout(self._layout.checkout, self._programs)

    @cached_property
    def _settings(self) -> BuildSettings:
        """Read once, so that all the commits of a command are built alike."""
        pip_version = Dependencies(self._layout, self._programs).first_version("pip")
        return build_settings(self._programs.environ, pip_version)

    @cached_property
    def _tree_requires(self) -> list[str] | None:
        return build_requirements(Path(self._asv.asv_variables["ASV_CONF_DIR"]))

    def check_presence(self) -> bool:
        try:
            refuse_windows()
            return (
                read_note(self._ready) == self._purpose
                and Dependencies(self._layout, self._programs).are_current()
                and self._layout.python.exists()
            )
        except (UserError, OSError) as error:
            raise util.UserError(str(error)) from error

    def populate(self) -> None:
        _announce_change()
        log.info(f"Creating virtualenv for {self.name}")
        # The standard library's venv is quicker than virtualenv, which has also dropped Python 3.9.
        venv = [self._asv.base_python, "-I", "-m", "venv", "--without-pip", str(self._layout.prefix)]
        try:
            try:
                self._programs.run(venv, Path.cwd())
            except util.ProcessError:
                # asv may have found one of pyenv's shims, which fail for a version that is not selected.
                self._programs.run(venv, Path.cwd(), PYENV_VERSION=self.python)
            Dependencies(self._layout, self._programs).create(self._wanted | _RUNNER_BOUND)
        except util.ProcessError as error:
            log.error(f"{error.stdout}{error.stderr}")
            raise
        except UserError as error:
            raise util.UserError(str(error)) from error
        write_note(self._ready, **self._purpose)

    def checkout_project(self, repo: Any, commit_hash: str) -> None:
        if repo.dvcs == "git":
            self._asv.set_commit(commit_hash)
            self._checkout.switch(repository_folder(repo), commit_hash)
        else:
            super().checkout_project(repo, commit_hash)

    def install_project(self, conf: Any, repo: Any, commit_hash: str) -> None:
        self._asv.set_commit(commit_hash)
        try:
            inputs = self._layout.work / "inputs.json"
            # A submodule that an earlier command could not fetch deserves another try.
            wanted = {"settings": fingerprint(self._settings), "missing": self._checkout.missing_submodules}
            if self.installed_commit_hash != commit_hash or read_note(inputs) != wanted:
                _announce_change()
                log.info(f"Installing {commit_hash[:8]} into {self.name}")
                self._asv.mark_installed(None)
                with self._blaming_only_on_evidence():
                    self._switch(repo, commit_hash)
                if read_note(inputs) != (used := wanted | {"missing": self._checkout.missing_submodules}):
                    write_note(inputs, **used)
                self._asv.mark_installed(commit_hash)
                self._tell_of_missing_submodules()
        except util.ProcessError as error:
            log.error(f"{commit_hash[:8]} did not build:\n{error.stdout}{error.stderr}")
            raise
        except BuildError as error:
            log.error(f"{commit_hash[:8]} did not build: {error}")
            # asv passes over a commit only for this class of error.
            raise util.ProcessError(["build", commit_hash], 1, "", str(error)) from error
        except (UserError, OSError) as error:
            raise util.UserError(str(error)) from error
        finally:
            self._asv.set_build_folders(self._source, None)

    @contextlib.contextmanager
    def _blaming_only_on_evidence(self) -> Iterator[None]:
        try:
            yield
        except (util.ProcessError, BuildError) as error:
            cause = str(error)
            if isinstance(error, util.ProcessError):
                check_machine(error, self._layout.prefix, self._config.repo_subdir)
                cause = summary(error)
            missing = self._checkout.missing_submodules
            if missing and not is_independent_of_submodules(error):
                raise submodules.needed_error(missing, cause) from error
            raise

    def _tell_of_missing_submodules(self) -> None:
        for path in sorted(set(self._checkout.missing_submodules) - self._told_missing):
            self._told_missing.add(path)
            print(submodules.note(path), file=sys.stderr)

    def _switch(self, repo: Any, commit: str) -> None:
        self.checkout_project(repo, commit)
        if not self._source.is_dir():
            raise BuildError(
                "This commit lacks the repo_subdir.",
                f"This commit has no folder {self._config.repo_subdir}, the repo_subdir",
            )
        locator = PackageLocator(self._layout.checkout, repository_folder(repo), self._layout.python_version)
        tools = self._tools(locator)
        self._choose_installer(tools)
        self._asv.set_build_folders(self._source, None)
        self._run_commands(self._config.uninstall_command, Path(self._config.env_dir))
        missing = self._checkout.missing_submodules
        key = f"{commit}-{fingerprint([self._asv.install_settings, self._settings, missing])[:8]}"
        self._asv.set_build_folders(self._source, self._builds.entry(key) / "output")
        local = LocalPackages(self._layout, self._programs, self._settings, locator)
        if self._config.install_command is None:
            digest, packages = self._link_tree(key, local, tools)
        else:
            digest, packages = self._install_by_commands(key, local)
        if vendored := [path for path in missing if submodules.is_inside_a_package(path, packages)]:
            raise submodules.needed_error(vendored, "Part of a package is missing.")
        note_install(self._layout, commit, digest, packages, self._config.benchmark_dir)

    def _tools(self, locator: PackageLocator) -> list[str]:
        """What asv installs for builds. Users' commands may count on it. Our own builds bring theirs."""
        commands = [self._config.build_command, self._config.install_command, self._config.uninstall_command]
        if self._settings.isolated and not any(word in str(commands) for word in ("python", "pip")):
            return []
        requires = self._tree_requires
        if requires is None:  # The working tree's cannot be read.
            requires = build_requirements(self._source) or []
        external = [text for text in requires if locator.is_external(text, self._source)]
        return sorted({text for text in ("build", *external) if f"pip+{text}" not in self._wanted})

    def _choose_installer(self, tools: list[str]) -> None:
        """Pass the environment between our installs and the user's commands, without making it again."""
        path, dependencies = self._layout.work / "commands.json", Dependencies(self._layout, self._programs)
        by_commands = read_note(path)
        if self._config.install_command is not None:
            if by_commands.get("tools") != tools:
                write_note(path, tools=None)  # So that a kill from here on is noticed.
                dependencies.hand_over(tools)
                write_note(path, tools=tools)
        elif by_commands:
            self._remove_what_commands_added()
            dependencies.take_back()
            path.unlink()

    def _remove_what_commands_added(self) -> None:
        # asv's own uninstall misses a project whose distribution has another name, and all non-Python files.
        remove(read_note(self._added).get("files", ()), self._layout.prefix)
        self._added.unlink(missing_ok=True)

    def _link_tree(self, key: str, local: LocalPackages, tools: list[str]) -> tuple[str | None, set[str]]:
        tree = Tree.load(self._builds.entry(key)) if self._builds.holds(key) else None
        if not (tree and tree.is_intact()):
            if self._config.build_command or not self._settings.isolated:
                # The build runs in this environment, and must not import the previous commit.
                Dependencies(self._layout, self._programs).place_without_project(tools)
            output = self._build(key, local)
            latest = self._builds.latest()
            previous = Tree.load(latest) if latest else None
            wheel = only_wheel(output) if self._config.build_command or any(output.iterdir()) else None
            tree = Unpacker(self._layout, self._programs, output.parent, previous).unpack(
                local.of_project(self._source, wheel),
                None if wheel else self._source,
                self._settings.any_python,
            )
            shutil.rmtree(output)
        dependencies = Dependencies(self._layout, self._programs).place(tree, tools)
        self._builds.keep(key)
        # Listing site-packages makes the digest notice a package that someone installed by hand.
        present = sorted(set(os.listdir(self._layout.site)) - {"__pycache__"})
        digest = fingerprint([tree.facts["digest"], dependencies, present])
        return None if is_editable(self._layout) else digest, set(tree.facts["packages"])

    def _install_by_commands(self, key: str, local: LocalPackages) -> tuple[str | None, set[str]]:
        self._remove_what_commands_added()
        output = self._builds.entry(key) / "output"
        # As in asv, commands that leave nothing in the cache run every time.
        if not (self._builds.holds(key) and any(output.iterdir())):
            self._build(key, local)
        inventory = Inventory(self._layout)
        # After a kill nobody knows what the commands had added, so the environment is then made again.
        self._ready.unlink(missing_ok=True)
        try:
            self._run_commands(self._config.install_command, self._source)
        finally:
            digest, packages, files = inventory.finish()
            write_note(self._added, files=files)
            write_note(self._ready, **self._purpose)
        if digest is None and (self._layout.prefix / INCREMENTAL_FOLDER).exists():
            # What was installed may load from that folder, which holds only the latest build.
            self._builds.discard(key)
        else:
            self._builds.keep(key)
        return digest, packages

    def _build(self, key: str, local: LocalPackages) -> Path:
        self._builds.discard(key)
        output = self._builds.entry(key) / "output"
        output.mkdir(parents=True)
        self._checkout.prepare_for_a_build()
        if self._config.build_command is not None:
            with self._incremental_build():
                self._run_commands(self._config.build_command, self._source)
        elif is_python_package(self._source):
            local.build(self._source, output)
        return output

    @contextlib.contextmanager
    def _incremental_build(self) -> Iterator[None]:
        """A build that was killed can leave half an object file, which make would take as up to date."""
        unfinished = self._layout.work / "building"
        if unfinished.exists():
            shutil.rmtree(self._layout.prefix / INCREMENTAL_FOLDER, ignore_errors=True)
        unfinished.touch()
        try:
            yield
        except util.ProcessError as error:
            if error.retcode != util.TIMEOUT_RETCODE:
                unfinished.unlink()
            raise
        unfinished.unlink()

    def _run_commands(self, commands: Commands, default_cwd: Path) -> None:
        """Unlike asv, this finds programs on the PATH too, so that commands can name cmake or make."""
        for argv, variables, codes, folder in self._asv.interpolate(commands):
            if not (cwd := Path(folder or default_cwd)).is_dir():
                raise BuildError(
                    f"The folder to run {Path(argv[0]).name} in is missing.",
                    f"There is no folder {cwd} to run {argv[0]} in",
                )
            if os.sep not in argv[0] and not shutil.which(argv[0], path=self._programs.environ["PATH"]):
                raise UserError(
                    f"{argv[0]} is not on the PATH. Install it, or correct the commands in asv.conf.json."
                )
            try:
                self._programs.guard(argv, cwd, **variables)
            except util.ProcessError as error:
                if codes is not None and error.retcode not in codes:
                    raise


def _announce_change() -> None:
    for function in BEFORE_INSTALL:
        function()
