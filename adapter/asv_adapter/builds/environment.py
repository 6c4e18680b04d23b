"""The environment type "adapter": asv's virtualenv, with quick builds and quicker switches."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from asv import util
from asv.console import log
from asv.plugins.virtualenv import Virtualenv

from asv_adapter.asv_compat.internals import Commands, CustomCreation, EnvironmentInternals, repository_folder
from asv_adapter.builds.cache import DEFAULT_BUILDS, BuildCache
from asv_adapter.builds.checkout import Checkout
from asv_adapter.builds.dependencies import Dependencies
from asv_adapter.builds.inventory import Inventory, is_editable, note_install
from asv_adapter.builds.layout import INCREMENTAL_FOLDER, Layout, fingerprint, read_note, write_note
from asv_adapter.builds.placement import Placement
from asv_adapter.builds.programs import Programs, without_repository
from asv_adapter.builds.pyproject import is_python_package
from asv_adapter.builds.trees import Tree, remove
from asv_adapter.builds.unpacking import Unpacker
from asv_adapter.builds.wheels import build_wheel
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


class AdapterEnvironment(CustomCreation, Virtualenv):  # type: ignore[misc]
    tool_name = "adapter"

    def __init__(self, conf: Any, python: str, requirements: dict[str, str], tagged_env_vars: Any) -> None:
        from_matrix = set(requirements)
        super().__init__(conf, python, requirements, tagged_env_vars)
        self._asv = EnvironmentInternals(self)
        self._config = conf
        self._layout = Layout(self._asv.prefix)
        self._ready = self._layout.work / "ready.json"
        self._source: Path = self._layout.checkout / (conf.repo_subdir or "")
        self._builds = BuildCache(
            self._layout.work / "builds", getattr(conf, "build_cache_size", DEFAULT_BUILDS)
        )
        # Users' commands may count on the tools that asv installs. Our own builds bring theirs.
        commands = [conf.build_command, conf.install_command, conf.uninstall_command]
        uses_python = any(word in str(commands) for word in ("python", "pip"))
        # If one of these changes, the environment is made again.
        self._purpose = {
            "tools": uses_python,
            "own_install": conf.install_command is None,
            "at": str(self._layout.prefix),
        }
        self._wanted = {
            key: version
            for key, version in (dict.fromkeys(_SEEDS, "") | self._asv.base_requirements).items()
            if uses_python or key in _ALWAYS_INSTALLED or key in from_matrix
        } | self.requirements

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

    def check_presence(self) -> bool:
        return (
            read_note(self._ready) == self._purpose
            and Dependencies(self._layout, self._programs).exist()
            and self._layout.python.exists()
        )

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
            if self.installed_commit_hash != commit_hash:
                _announce_change()
                log.info(f"Installing {commit_hash[:8]} into {self.name}")
                self._asv.mark_installed(None)
                self._switch(repo, commit_hash)
                self._asv.mark_installed(commit_hash)
        except util.ProcessError as error:
            log.error(f"{commit_hash[:8]} did not build:\n{error.stdout}{error.stderr}")
            raise
        except BuildError as error:
            log.error(f"{commit_hash[:8]} did not build: {error}")
            # asv passes over a commit only for this class of error.
            raise util.ProcessError(["build", commit_hash], 1, "", str(error)) from error
        except UserError as error:
            raise util.UserError(str(error)) from error
        finally:
            self._asv.set_build_folders(self._source, None)

    def _switch(self, repo: Any, commit: str) -> None:
        self.checkout_project(repo, commit)
        if not self._source.is_dir():
            raise BuildError(
                "This commit lacks the repo_subdir.",
                f"This commit has no folder {self._config.repo_subdir}, the repo_subdir",
            )
        self._asv.set_build_folders(self._source, None)
        self._run_commands(self._config.uninstall_command, Path(self._config.env_dir))
        key = f"{commit}-{fingerprint(self._asv.install_settings)[:8]}"
        self._asv.set_build_folders(self._source, self._builds.entry(key) / "output")
        install = self._link_tree if self._config.install_command is None else self._install_by_commands
        note_install(self._layout, commit, *install(key))

    def _link_tree(self, key: str) -> tuple[str | None, set[str]]:
        tree = Tree.load(self._builds.entry(key)) if self._builds.holds(key) else None
        if not (tree and tree.is_intact()):
            if self._config.build_command:
                # The user's commands run in this environment, and must not import the previous commit.
                Placement(self._layout).remove_project()
            output = self._build(key)
            latest = self._builds.latest()
            previous = Tree.load(latest) if latest else None
            unpacker = Unpacker(self._layout, self._programs, output.parent, previous)
            packaged = self._config.build_command or any(output.iterdir())
            tree = unpacker.wheel(output) if packaged else unpacker.plain(self._source)
            shutil.rmtree(output)
        dependencies = Dependencies(self._layout, self._programs).place(tree)
        self._builds.keep(key)
        # Listing site-packages makes the digest notice a package that someone installed by hand.
        present = sorted(set(os.listdir(self._layout.site)) - {"__pycache__"})
        digest = fingerprint([tree.facts["digest"], dependencies, present])
        return None if is_editable(self._layout) else digest, set(tree.facts["packages"])

    def _install_by_commands(self, key: str) -> tuple[str | None, set[str]]:
        # asv's own uninstall misses a project whose distribution has another name, and all non-Python files.
        added = self._layout.work / "added.json"
        remove(read_note(added).get("files", ()), self._layout.prefix)
        output = self._builds.entry(key) / "output"
        # As in asv, commands that leave nothing in the cache run every time.
        if not (self._builds.holds(key) and any(output.iterdir())):
            self._build(key)
        inventory = Inventory(self._layout)
        # After a kill nobody knows what the commands had added, so the environment is then made again.
        self._ready.unlink(missing_ok=True)
        try:
            self._run_commands(self._config.install_command, self._source)
        finally:
            digest, packages, files = inventory.finish()
            write_note(added, files=files)
            write_note(self._ready, **self._purpose)
        if digest is None and (self._layout.prefix / INCREMENTAL_FOLDER).exists():
            # What was installed may load from that folder, which holds only the latest build.
            self._builds.discard(key)
        else:
            self._builds.keep(key)
        return digest, packages

    def _build(self, key: str) -> Path:
        self._builds.discard(key)
        output = self._builds.entry(key) / "output"
        output.mkdir(parents=True)
        self._checkout.prepare_for_a_build()
        if self._config.build_command is not None:
            with self._incremental_build():
                self._run_commands(self._config.build_command, self._source)
        elif is_python_package(self._source):
            build_wheel(self._layout, self._programs, self._source, output)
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
