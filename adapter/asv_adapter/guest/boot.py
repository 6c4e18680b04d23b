"""The script that starts one of this package's programs: `python boot.py worker|warden|asv_script ...`."""

import importlib
import os
import sys
import types

PRIVATE_NAME = "_asv_adapter_guest"

if __name__ == "__main__":
    if sys.version_info < (3, 9):  # noqa: UP036 - asv can make older environments.
        sys.exit('asv-adapter measures with Python 3.9 or later. Change "pythons" in asv.conf.json.')
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [path for path in sys.path if os.path.realpath(path) != os.path.realpath(folder)]
    package = types.ModuleType(PRIVATE_NAME)
    package.__path__ = [folder]
    sys.modules[PRIVATE_NAME] = package
    importlib.import_module(f"{PRIVATE_NAME}.{sys.argv[1]}").main()
