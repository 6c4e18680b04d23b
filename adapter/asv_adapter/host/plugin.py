"""The asv plugin. asv calls `setup()` before each command, in the config's folder."""

import atexit
import contextlib
import os
import sys
from pathlib import Path
from typing import Any

from asv import commands
from asv.console import log

import asv_adapter.builds.environment
import asv_adapter.guest
import asv_adapter.site.additions
from asv_adapter.asv_compat import asv_setup
from asv_adapter.errors import Exit, UserError
from asv_adapter.plugin.broker import Broker
from asv_adapter.project.project import Project
from asv_adapter.store import layout
from asv_adapter.store.writing import Store

DISCOVERING = {"Run", "Continuous", "Find", "Profile", "Check"}
USING_THE_FOLDERS = DISCOVERING | {"Publish", "Rm", "Setup", "Update"}


def setup() -> None:
    # A plugin is told nothing of the command, so it reads the command line again with asv's parser.
    args = commands.make_argparser()[0].parse_args()
    command = args.func.__self__.__name__
    if command not in USING_THE_FOLDERS:
        return
    held = contextlib.ExitStack()
    atexit.register(_release, held, os.getpid())
    try:
        _prepare(command, args, held)
    except UserError as error:
        log.error(str(error))
        sys.exit(Exit.USAGE)


def _prepare(command: str, args: Any, held: contextlib.ExitStack) -> None:
    project = Project.load(Path(Path(args.config).name) if args.config else None)
    if command in DISCOVERING:
        project.check_suites()
    held.enter_context(layout.turn(project.results_dir, project.env_dir))
    layout.set_aside_truncated(project.results_dir)
    if command == "Publish":
        Store(project).refresh()
    if command == "Rm":
        held.callback(Store(project).drop_removed)
    if command in DISCOVERING:
        machine = asv_setup.machine_record(getattr(args, "machine", None))
        broker = Broker(project, command, args, machine["machine"])
        held.callback(broker.close)
        asv_adapter.builds.environment.BEFORE_INSTALL.append(broker.leave_build)
        os.environ["ASV_ADAPTER_ADDRESS"] = broker.listen()
        os.environ["ASV_ADAPTER_BRIDGE"] = str(Path(asv_adapter.guest.__file__).with_name("bridge.py"))


def _release(held: contextlib.ExitStack, pid: int) -> None:
    if os.getpid() == pid:  # Not in a child that asv forked for a parallel build.
        try:
            held.close()
        except UserError as error:
            log.error(str(error))
            log.flush()
            os._exit(Exit.USAGE)
