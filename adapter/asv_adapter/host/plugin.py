"""The asv plugin. asv calls `setup()` before each command, in the config's folder."""

import atexit
import contextlib
import errno
import functools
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
from asv_adapter.asv_compat.saving import before_results_change
from asv_adapter.errors import Exit, UserError
from asv_adapter.files import cannot_write
from asv_adapter.plugin.broker import Broker
from asv_adapter.project.project import Project
from asv_adapter.store import layout, removal
from asv_adapter.store.writing import Store

MEASURING = {"Run", "Continuous", "Find"}
DISCOVERING = MEASURING | {"Profile", "Check"}
ONLY_READING = {"Show", "Compare"}
USING_THE_FOLDERS = DISCOVERING | ONLY_READING | {"Publish", "Rm", "Setup", "Update"}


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
    except (UserError, OSError) as error:
        log.error(str(error))
        sys.exit(Exit.USAGE)


def _prepare(command: str, args: Any, held: contextlib.ExitStack) -> None:
    project = Project.load(Path(Path(args.config).name) if args.config else None)
    if command in DISCOVERING:
        project.check_suites()
    try:
        reads = command in ONLY_READING
        held.enter_context(
            layout.turn(project.results_dir, None if reads else project.env_dir, wait=not reads)
        )
    except BlockingIOError:
        return  # The run that holds the folder keeps its view up to date.
    writes = command == "Rm" or (command in MEASURING and not getattr(args, "dry_run", False))
    for folder in (project.results_dir, *layout.machine_folders(project.results_dir)) if writes else ():
        if not os.access(folder, os.W_OK):  # asv would find out only after measuring, with a traceback.
            raise cannot_write(folder, PermissionError(errno.EACCES, os.strerror(errno.EACCES)))
    store = Store(project)
    store.update_view(migrate=writes)
    if command == "Rm":
        before_results_change(functools.partial(removal.before_asv_rm, store))
        held.callback(lambda: Store(project).update_view())
    if command in DISCOVERING:
        asv_setup.machine_record(getattr(args, "machine", None))
        broker = Broker(store, command, args)
        before_results_change(broker.before_saving)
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
