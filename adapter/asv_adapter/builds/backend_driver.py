"""Calls a PEP 517 backend. A script for the build environment's Python, 3.9 or later.

Importing the backend is most of a small build's cost, so both hooks share one import.
"""

import functools
import importlib
import json
import os
import sys


def main() -> None:
    request = json.loads(sys.argv[1])
    sys.path[:0] = [os.path.abspath(folder) for folder in request["path"]]
    module, _, attribute = request["backend"].partition(":")
    backend = functools.reduce(getattr, filter(None, attribute.split(".")), importlib.import_module(module))
    if request["ask"] and hasattr(backend, "get_requires_for_build_wheel"):
        # A hook may expect a process of its own: setuptools runs setup.py in each.
        if os.fork() == 0:
            with open(request["answer"], "w", encoding="utf-8") as answer:
                json.dump(backend.get_requires_for_build_wheel(), answer)
            sys.stdout.flush()
            os._exit(0)
        if os.wait()[1]:
            sys.exit(1)
        with open(request["answer"], encoding="utf-8") as answer:
            if json.load(answer):
                return
    backend.build_wheel(request["output"])


if __name__ == "__main__":
    main()
