"""A password in pip's settings reaches the index, but no command line and no error."""

import base64
import functools
import http.server
import os
import subprocess
import sys
import threading

import pytest
from asv.util import ProcessError

from asv_adapter.builds.index import install_packages
from asv_adapter.builds.programs import Programs
from tests.builds.installs import write_wheel

PASSWORD = f"made-up-{os.getpid()}"
AUTHORIZATION = "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode()


class Index(http.server.SimpleHTTPRequestHandler):
    """Serves a folder to those who have the password, and notes what `ps` shows of our processes."""

    def send_head(self):
        self.server.command_lines += own_command_lines()
        if AUTHORIZATION not in (self.headers["Authorization"], self.headers["Proxy-Authorization"]):
            return self.send_error(401)
        self.path = self.path.removeprefix(self.server.url)  # A proxy is sent the whole URL.
        return super().send_head()

    def log_message(self, *arguments):
        pass


def own_command_lines():
    listing = subprocess.check_output(["ps", "-Aww", "-o", "pid=,ppid=,args="], text=True)
    rows = [line.split(None, 2) for line in listing.splitlines()]
    family = {str(os.getpid())}
    while more := {row[0] for row in rows if row[1] in family} - family:
        family |= more
    return [row[2] for row in rows if row[0] in family]


@pytest.fixture
def index(tmp_path):
    root = tmp_path / "served"
    (root / "empty").mkdir(parents=True)
    for version in "12":
        write_wheel(root / "dep", "dep", version)
    (root / "constraints.txt").write_text("dep<2")
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Index, directory=root))
    server.url, server.command_lines = f"http://127.0.0.1:{server.server_port}", []
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def install(index, tmp_path):
    """Installs with these lines as pip's only settings, and returns the versions that arrived."""
    prefix = tmp_path / "env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", prefix], check=True)

    def run(settings, *arguments, **variables):
        private = index.url.replace("://", f"://me:{PASSWORD}@")
        environ = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "ASV_CONF_DIR": str(tmp_path)}
        environ["PIP_CONFIG_FILE"] = str(tmp_path / "pip.conf")
        environ["XDG_CONFIG_DIRS"] = str(tmp_path)
        text = settings.format(private=private, public=index.url)
        (tmp_path / "pip.conf").write_text(f"[install]\nretries = 0\n{text}")
        install_packages(
            Programs(environ | variables, 60), prefix, [a.format(private=private) for a in arguments], prefix
        )
        installers = prefix.glob("lib/*/site-packages/dep-*/INSTALLER")
        return {file.parent.stem: file.read_text().strip() for file in installers}

    return run


@pytest.mark.parametrize(
    ("settings", "installed"),
    [
        ("index-url = {private}", "dep-2"),
        ("index-url = {private}/empty\nextra-index-url = {private}/empty/ {private}", "dep-2"),
        ("no-index = yes\nfind-links = {private}/empty/ {private}/dep/", "dep-2"),
        ("index-url = {private}\nconstraint = {private}/constraints.txt", "dep-1"),
        ("index-url = {public}\nproxy = {private}", "dep-2"),
    ],
)
def test_the_password_is_on_no_command_line(index, install, settings, installed):
    assert install(settings, "dep") == {installed: "uv"}
    assert any("uv pip install" in line for line in index.command_lines)
    assert [line for line in index.command_lines if PASSWORD in line] == []


def test_the_password_is_in_no_error(install):
    with pytest.raises(ProcessError) as caught:
        install("index-url = {private}\nconstraint = {private}/absent.txt", "dep @ {private}/absent.whl")
    shown = f"{caught.value} {caught.value.stderr}"
    assert "absent.txt" in shown and "absent.whl" in shown
    assert PASSWORD not in shown


def test_an_option_of_the_matrix_adds_to_the_settings(install, tmp_path):
    write_wheel(tmp_path / "older", "dep", "0")
    assert list(install("no-index = yes\nfind-links = {private}/dep/", "--find-links=older", "dep")) == [
        "dep-2"
    ]


def test_uvs_own_indexes_do_not_outrank_pips(index, install, tmp_path):
    (tmp_path / "served" / "other").mkdir()
    write_wheel(tmp_path / "served" / "other" / "dep", "dep", "9")
    other = index.url.replace("://", f"://me:{PASSWORD}@") + "/other"
    names = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL")
    assert install("index-url = {private}", "dep", **dict.fromkeys(names, other)) == {"dep-2": "uv"}
