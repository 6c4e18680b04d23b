"""The HTML reports, opened from a file with no network."""

import pytest
from playwright.sync_api import expect

from tests.browser.history import HOSTILE, SLOW_FROM, assert_no_injected_element


@pytest.fixture
def report(history, offline_page, tmp_path):
    def open_report(*arguments, code=0):
        path = tmp_path / "report.html"
        path.write_text(
            history[0].adapter(*arguments, "--format", "html", code=code).stdout, encoding="utf-8"
        )
        offline_page.goto(path.as_uri())
        expect(offline_page.locator("figure svg").first).to_be_visible()
        assert_no_injected_element(offline_page)
        assert offline_page.locator("script").count() == 0
        assert offline_page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return offline_page

    return open_report


def test_compare(report, history):
    commits = history[1]
    page = report("compare", commits[0], commits[-1], code=1)

    def verdicts(name):
        return page.locator("tr", has_text=name).locator(".verdict")

    expect(verdicts(HOSTILE)).to_have_text(["worse"] * 2)
    expect(verdicts("benchmark_halved")).to_have_text("worse")
    expect(verdicts("benchmark_doubled")).to_have_text("better")
    expect(verdicts("benchmark_unknown")).to_have_text("changed")
    expect(page.locator("svg")).to_contain_text("</svg></script>")


def test_bisect(report, history):
    commits = history[1]
    page = report("bisect", f"{commits[0]}..{commits[-1]}", "-b", "hostile", "--explain")
    expect(page.locator("h2").first).to_contain_text(commits[SLOW_FROM][:8])
    expect(page.locator("h2").first).to_contain_text(HOSTILE)
    expect(page.locator("svg").first).to_contain_text(commits[SLOW_FROM][:7])
    expect(page.locator(".explanation td code").first).to_contain_text(HOSTILE)
    expect(page.locator(".explanation li")).to_have_text([HOSTILE.replace("/", ""), "library.py"])


def test_profile(report):
    page = report("profile", "-b", "hostile")
    expect(page.locator("table")).to_contain_text("<img src=x onerror=alert(1)>")


def test_profile_difference(report, history):
    commits = history[1]
    page = report("profile", "-b", "hostile", commits[0], commits[-1])
    expect(page.locator("td code").first).to_contain_text(HOSTILE)
