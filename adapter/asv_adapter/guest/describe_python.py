"""A script that prints its interpreter's version and where that looks for packages."""

import json
import platform
import sys

if __name__ == "__main__":
    print(json.dumps({"python": platform.python_version(), "path": sys.path[1:]}))
