import ast
import os
import subprocess
import sys

import pytest

from asv_adapter.builds.dependencies import pip_arguments
from asv_adapter.builds.index import uv_equivalent
from asv_adapter.builds.pip_settings import pip_settings


def test_settings_agree_with_pip(tmp_path):
    files = {
        "shared/pip/pip.conf": "[global]\nindex-url = http://shared/\ntrusted-host = shared\npre = yes",
        "home/.config/pip/pip.conf": "[global]\nindex_url = http://a%40b@user/\nfind-links =\n  /a\n  /b",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    environ = {"HOME": f"{tmp_path}/home", "XDG_CONFIG_DIRS": f"{tmp_path}/shared", "PIP_PRE": "no"}
    # One listing of all files would not show which of them wins.
    command = [sys.executable, "-m", "pip", "config", "list"]
    listed = "".join(
        subprocess.check_output([*command, o], env=environ, text=True) for o in ("--global", "--user")
    )
    lines = sorted(listed.splitlines(), key=lambda line: line.startswith(":env:"))
    pairs = (line.partition(".")[2].split("=", 1) for line in lines)
    assert pip_settings(environ) == {key: ast.literal_eval(value) for key, value in pairs}
    assert pip_settings(environ)["index-url"] == "http://a%40b@user/"
    assert "index-url" not in pip_settings({**environ, "PIP_CONFIG_FILE": os.devnull})


def test_uv_is_used_only_where_it_can_follow_every_setting():
    settings = {"find-links": "/a\n/b", "no-index": "Yes", "pre": "0", "cert": "/c.pem", "timeout": "9"}
    options, variables = uv_equivalent(settings)
    assert options[1:] == ["--no-index"]
    assert variables == {"SSL_CERT_FILE": "/c.pem", "UV_FIND_LINKS": "/a,/b"}
    assert uv_equivalent({**settings, "find-links": "/a,b"}) is None
    assert uv_equivalent({**settings, "no-binary": "numpy"}) is None


@pytest.mark.parametrize(
    ("key", "version", "arguments"),
    [
        ("numpy", "", ["numpy"]),
        ("pip+numpy", "1.26.4", ["numpy==1.26.4"]),
        ("zope.interface", ">=6,<8", ["zope.interface>=6,<8"]),
        ("dask[array]", "2024.*", ["dask[array]==2024.*"]),
        ("pip+asv_runner", "/src/asv_runner", ["/src/asv_runner"]),
        ("pip+scipy", "--pre", ["--pre", "scipy"]),
        ("pip+git+https://example.invalid/a.git@v1", "", ["git+https://example.invalid/a.git@v1"]),
    ],
)
def test_matrix_entries(key, version, arguments):
    assert pip_arguments(key, version) == arguments
