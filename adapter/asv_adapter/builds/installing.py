"""Installing a commit into any of asv's environments."""

import contextlib
import io
import json
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from asv import util
from asv.console import log

from asv_adapter.asv_compat.internals import EnvironmentInternals
from asv_adapter.builds.build import Build
from asv_adapter.builds.environment import AdapterEnvironment, benchmark_environ, existing_environ
from asv_adapter.builds.failures import build_error, summary
from asv_adapter.builds.inventory import INSTALL_FOLDERS, Inventory, note_install, noted_install
from asv_adapter.builds.layout import Layout, distribution_name
from asv_adapter.builds.machine_faults import check_machine, refuse_windows
from asv_adapter.builds.programs import REPOSITORY_VARIABLES
from asv_adapter.errors import BuildError, UserError
from asv_adapter.guest import runner_internals

_BEYOND_THE_INSTALL = re.compile(rf"\{{env_dir\}}/(?!({'|'.join(INSTALL_FOLDERS)})\b)")


def install(env: Any, conf: Any, repo: Any, commit: str | None) -> Build:
    """Raises BuildError if the commit is at fault, and UserError if the set-up is."""
    if not env.can_install_project():
        python = EnvironmentInternals(env).base_python
        return Build(None, python, existing_environ({**os.environ, **env.env_vars}), Path(python).parents[1])
    assert commit is not None
    refuse_windows()
    layout = Layout(EnvironmentInternals(env).prefix)
    with _apart_from_the_user():
        try:
            env.create()
        except (util.ProcessError, util.UserError, OSError, ValueError) as error:
            cause = summary(error) if isinstance(error, util.ProcessError) else error
            raise UserError(
                f"Cannot create the environment {env.name}: {cause}\n"
                "Check `pythons` and `matrix` in asv.conf.json, and pip's index settings."
            ) from error
        try:
            _install(env, conf, repo, commit, layout)
        except util.ProcessError as error:
            if isinstance(error.__cause__, BuildError):  # Our environment type wrapped it for asv.
                raise error.__cause__ from None
            raise build_error(error, layout.checkout, layout.checkout / (conf.repo_subdir or "")) from error
        except (util.UserError, UserError, OSError) as error:
            raise UserError(f"Cannot install {commit[:8]} into {layout.prefix}: {error}") from error
    _check_asv_runner(layout)
    _, digest, packages = noted_install(layout)
    if _BEYOND_THE_INSTALL.search(json.dumps(getattr(conf, "adapter", {}))):
        digest = None
    environ = benchmark_environ(env, env.env_vars)
    return Build(commit, env.find_executable("python"), environ, layout.prefix, digest, packages)


def _install(env: Any, conf: Any, repo: Any, commit: str, layout: Layout) -> None:
    if noted_install(layout)[0] != commit and env.installed_commit_hash == commit:
        # Stock asv installed it, so we have no digest. Installing again gives one.
        EnvironmentInternals(env).mark_installed(None)
    if isinstance(env, AdapterEnvironment) or env.installed_commit_hash == commit:
        env.install_project(conf, repo, commit)
        return
    inventory = Inventory(layout)
    try:
        env.install_project(conf, repo, commit)
    except util.ProcessError as error:
        check_machine(error, layout.prefix, conf.repo_subdir)
        if Path(error.args[0]).name == "git" and {"clone", "checkout", "submodule"} & set(error.args):
            raise UserError(
                f"git cannot check it out: {summary(error)}\nFor a partial clone, or a submodule that "
                'cannot be fetched, set "environment_type": "adapter" in asv.conf.json.'
            ) from error
        raise
    digest, packages, _ = inventory.finish()
    note_install(layout, commit, digest, packages, conf.benchmark_dir)


def _check_asv_runner(layout: Layout) -> None:
    """asv's own environment types install any release of it."""
    for dist_info in layout.distributions():
        version = Path(dist_info).stem.partition("-")[2]
        if distribution_name(dist_info) == "asv-runner" and (
            problem := runner_internals.version_problem(version)
        ):
            raise UserError(
                f'{problem} Set "pip+asv_runner": "0.3.*" in the matrix of asv.conf.json, '
                f"and delete {layout.prefix}."
            )


@contextlib.contextmanager
def _apart_from_the_user() -> Iterator[None]:
    """Silence asv, and keep its git commands away from the user's index."""
    hidden = {name: os.environ.pop(name) for name in REPOSITORY_VARIABLES if name in os.environ}
    try:
        with contextlib.redirect_stdout(io.StringIO()), log.set_level(logging.CRITICAL):
            yield
    finally:
        os.environ.update(hidden)
