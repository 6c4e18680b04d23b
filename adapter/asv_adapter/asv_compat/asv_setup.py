"""asv's own view of a project: its config, repository, machine and environments."""

import contextlib
import copy
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from asv import config, environment, machine, repo, util
from asv.plugin_manager import plugin_manager

from asv_adapter.asv_compat.internals import EnvironmentInternals, tolerating_bad_pyproject
from asv_adapter.errors import UserError
from asv_adapter.files import check_machine_name


@contextlib.contextmanager
def speaking_as_us() -> Iterator[None]:
    """asv logs to stdout, which we keep for data, and has an error class of its own."""
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except util.UserError as error:
        raise UserError(f"asv: {error}") from None


def config_of(root: Path, settings: dict[str, Any]) -> Any:
    os.chdir(root)
    with speaking_as_us():
        conf = config.Config.from_json(copy.deepcopy(settings))
        conf.environment_type = conf.environment_type or "virtualenv"
        for plugin in conf.plugins:
            if not plugin.startswith(".asv_adapter."):
                plugin_manager.import_plugin(plugin)
    return conf


def repo_of(conf: Any) -> Any:
    with speaking_as_us():
        return repo.get_repo(conf)


def machine_defaults() -> dict[str, str]:
    return dict(machine.Machine.get_defaults())


def machine_record(name: str | None = None, save: bool = True) -> dict[str, str]:
    """The machine as ~/.asv-machine.json has it. One that is missing is added, with asv's defaults."""
    wanted = check_machine_name(name or machine.Machine.get_unique_machine_name())
    with speaking_as_us():
        try:
            return dict(machine.MachineCollection.load(wanted))
        except util.UserError:
            record = {**machine_defaults(), "machine": wanted}
            if save:
                machine.MachineCollection.save(wanted, record)
            return record


def environments(conf: Any, name: str | None, python: str | None) -> list[Any]:
    spec = name or (python and ("existing:same" if python == "same" else f":{python}"))
    with speaking_as_us():
        try:
            with tolerating_bad_pyproject(conf) as usable:
                found = list(environment.get_environments(usable, [spec] if spec else None))
        except environment.EnvironmentUnavailable as error:
            raise UserError(f"asv: {error}") from None
    if not found:
        raise UserError(
            f"No environment is available for {spec or conf.pythons}. Put that Python on PATH, "
            'or change "pythons" or "environment_type" in asv.conf.json.'
        )
    for env in found:
        EnvironmentInternals(env).set_config_folder(Path.cwd())
        if (version := re.fullmatch(r"(?:pypy)?(\d)\.(\d+).*", env.python)) and tuple(
            map(int, version.groups())
        ) < (3, 9):
            raise UserError(
                f"asv-adapter measures with Python 3.9 or later, and asv.conf.json asks for {env.python}. "
                'Change "pythons" there, or choose another with `--python 3.12`.'
            )
    return found
