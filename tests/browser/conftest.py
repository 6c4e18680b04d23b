"""A real Chromium that reaches only the site under test. asv's CDN files come from npm."""

import hashlib
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from filelock import FileLock
from playwright.sync_api import expect, sync_playwright

from tests.browser.history import measured

TIMEOUT_MS = 60_000
expect.set_options(timeout=TIMEOUT_MS)

PACKAGES = Path(__file__).with_name("package.json")
CDN_FILES = {
    r"code\.jquery\.com/jquery-3\.3\.1\.min\.js": "jquery/dist/jquery.min.js",
    r"cdnjs\.cloudflare\.com/ajax/libs/flot/0\.8\.3/(.*)\.min\.js": r"flot/\1.js",
    r"cdnjs\.cloudflare\.com/ajax/libs/stupidtable/1\.0\.1/(.*)": r"stupid-table-plugin/\1",
    r"cdnjs\.cloudflare\.com/ajax/libs/blueimp-md5/2\.19\.0/(.*)": r"blueimp-md5/\1",
    r"cdn\.jsdelivr\.net/npm/(bootstrap|flot-orderbars)@[\d.]+/(.*)": r"\1/\2",
}
# npm has these two only in other builds than the CDN's, so their hashes cannot match.
OTHER_BUILDS = re.compile(r'(/(?:flot|stupidtable)/[^"]*") integrity="[^"]*"')


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    return measured(tmp_path_factory.mktemp("history"))


@pytest.fixture(scope="session")
def node_modules():
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    wanted = PACKAGES.read_bytes()
    folder = Path(tempfile.gettempdir(), f"asv-adapter-npm-{hashlib.sha256(wanted).hexdigest()[:12]}")
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "node_modules" / ".package-lock.json").exists():  # npm writes it last.
            folder.mkdir(exist_ok=True)
            (folder / "package.json").write_bytes(wanted)
            subprocess.run(
                ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=folder, check=True
            )
    return folder / "node_modules"


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        pytest.skip("Chromium is not installed")
    # Routes cover the pages' requests; this covers the browser's own.
    no_names = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=[no_names, "--no-proxy-server"])
        yield chromium
        chromium.close()


@pytest.fixture
def offline_page(browser, tmp_path):
    """A page that fails its test on any console error, dialog or request to the network.

    It leaves `screenshot.png` in the test's temporary folder.
    """
    context = browser.new_context(viewport={"width": 1100, "height": 640})
    context.set_default_timeout(TIMEOUT_MS)
    problems = []

    def block(route):
        problems.append(f"request to {route.request.url}")
        route.abort()

    def dismiss(dialog):
        problems.append(f"dialog {dialog.message}")
        dialog.dismiss()

    context.route(lambda url: not url.startswith("file:"), block)
    page = context.new_page()
    page.on("console", lambda note: note.type == "error" and problems.append(f"{note.text} {note.location}"))
    page.on("pageerror", lambda error: problems.append(error.stack))
    page.on("dialog", dismiss)
    yield page
    # A full-page picture resizes the window, and asv's plots raise an error while it has no width.
    page.screenshot(path=tmp_path / "screenshot.png", full_page=page.url.startswith("file:"))
    context.close()
    assert problems == []


@pytest.fixture
def page(offline_page, node_modules):
    """The same, but it may load from 127.0.0.1, and gets the CDN files that asv's site names."""

    def serve(route):
        url = urlsplit(route.request.url)
        if url.hostname == "127.0.0.1":
            if url.path not in ("/", "/index.html"):
                return route.continue_()
            response = route.fetch()
            return route.fulfill(response=response, body=OTHER_BUILDS.sub(r"\1", response.text()))
        for pattern, file in CDN_FILES.items():
            if match := re.fullmatch(pattern, url.netloc + url.path):
                return route.fulfill(
                    path=node_modules / match.expand(file), headers={"Access-Control-Allow-Origin": "*"}
                )
        return route.fallback()

    offline_page.route("**/*", serve)
    return offline_page
