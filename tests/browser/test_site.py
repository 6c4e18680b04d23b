"""The published site, in a browser."""

import functools
import re
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from asv_adapter.formats.entries import parse_binary
from tests.browser.history import HOSTILE, HOSTILE_UNIT, SLOW_FROM, assert_no_injected_element


@pytest.fixture(scope="module")
def site(history):
    """Built by stock `asv publish`, so all that it shows comes from the plugin."""
    project, _ = history
    project.asv("publish")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=project.root / ".asv" / "html")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def visible(text):
    """Without the word joiners that keep markup inert."""
    return text.replace("\u2060", "")


def tile(page, title):
    return page.locator(".benchmark-container").filter(has_text=re.compile(title))


def hover_last_point(page):
    page.locator("#main-graph canvas").first.wait_for()
    x, y = page.evaluate("""() => {
        const plot = $("#main-graph").data("plot"), corner = $("#main-graph").offset();
        const [x, y] = plot.getData().at(-1).data.at(-1), point = plot.pointOffset({x, y});
        return [corner.left + point.left, corner.top + point.top];
    }""")
    page.mouse.move(x - 2, y)
    return visible(page.locator(".tooltip-inner", has_text=" @ ").inner_text())


def test_the_grid_shows_names_and_source_as_text(page, site):
    page.goto(site)
    expect(page.locator(".benchmark-plot canvas.flot-base")).to_have_count(6)
    assert sorted(map(visible, page.locator(".benchmark-text").all_inner_texts())) == [
        "Directions.benchmark_doubled throughput (inverse)",
        "Directions.benchmark_halved throughput (inverse)",
        "Directions.benchmark_unknown depth",
        "Names.benchmark_hostile",
        f"Names.benchmark_hostile {HOSTILE}",
        "Parse.benchmark_records",
    ]
    tile(page, "hostile$").locator(".benchmark-plot").hover()
    source = visible(page.locator(".tooltip-inner").inner_text())
    assert source.startswith("def benchmark_hostile(self):")
    assert f"name={HOSTILE!r}" in source
    assert_no_injected_element(page)


def test_cases_share_a_plot(page, site, history):
    page.goto(site)
    tile(page, "Parse").click()
    expect(page.locator("#main-graph .legendLabel")).to_have_text(
        [re.compile(f"Parse.benchmark_records__{case}") for case in ("slowed", "steady")]
    )
    lines = page.evaluate(
        '$("#main-graph").data("plot").getData().map(line => line.data.map(point => point[1]))'
    )
    assert lines == [[2e-7] * SLOW_FROM + [4e-7] * (8 - SLOW_FROM), [2e-7] * 8]
    assert hover_last_point(page) == f"200.000ns @ {history[1][-1][:8]}"


def test_a_hostile_entry_metric_and_unit_stay_text_on_a_plot(page, site, history):
    page.goto(site)
    tile(page, "hostile <").click()
    assert hover_last_point(page) == f"2.00 {HOSTILE_UNIT} @ {history[1][-1][:8]}"
    expect(page.locator("#graphdisplay-navigation-params .btn").last).to_have_text(f"Names.{HOSTILE}")
    assert f"Names.benchmark_hostile {HOSTILE}" in visible(
        page.locator("#graphdisplay-navigation").text_content()
    )
    page.get_by_role("button", name="entry", exact=True).click()
    expect(page.locator("#main-graph .flot-x-axis")).to_have_text(f"Names.{HOSTILE}")
    assert_no_injected_element(page)


def test_regressions_are_listed_in_the_right_direction(page, site, history):
    page.goto(site)
    page.get_by_role("link", name="Regressions").click()
    rows = page.locator("#regressions-body table:visible tbody tr")
    rows.first.wait_for()
    found = [row.locator("td").all_inner_texts() for row in rows.all()]
    assert sorted(cells[0].partition("(")[2] for cells in found) == [
        "'Directions.benchmark_halved')",
        f"'Names.{HOSTILE}')",
        f"'Names.{HOSTILE}')",
        "'Parse.benchmark_records__slowed')",
    ]
    assert {tuple(cells[2:4]) for cells in found} == {(history[1][SLOW_FROM][:8], "2.00x")}
    assert ["0.0100 s/MB", "0.0200 s/MB"] in [cells[4:6] for cells in found]
    assert_no_injected_element(page)
    expect(rows.first.get_by_role("button", name="Ignore")).to_be_in_viewport()
    rows.filter(has_text=HOSTILE).first.get_by_role("link").first.click()
    assert hover_last_point(page).endswith(history[1][-1][:8])


def test_the_list_gives_no_verdict_where_the_direction_is_unknown(page, site):
    page.goto(site + "#/summarylist")

    def change(method):
        return page.locator("#summarylist-body tr", has_text=method).locator("td.change")

    expect(change("benchmark_unknown")).to_contain_text("+100.0%")
    expect(change("benchmark_unknown")).to_have_css("background-color", "rgba(0, 0, 0, 0)")
    expect(change("benchmark_halved")).to_have_css("background-color", "rgb(255, 221, 221)")
    expect(change("benchmark_doubled")).to_have_css("background-color", "rgb(221, 255, 221)")
    assert_no_injected_element(page)


def test_each_commit_has_a_download_that_equals_its_export(page, site, history, tmp_path):
    project, commits = history
    page.goto(site)
    page.get_by_role("link", name="Downloads").click()
    expect(page.locator("tbody code")).to_have_text([commit[:8] for commit in reversed(commits)])
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").first.click()
    content = download.value.path().read_bytes()
    project.adapter("export", "HEAD", "--format", "pb", "-o", tmp_path / "head.pb")
    assert content == (tmp_path / "head.pb").read_bytes()
    entries = {entry.name: entry for entry in parse_binary(content)}
    assert entries["Directions.benchmark_halved"].throughput == 50
    assert entries[f"Names.{HOSTILE}"].wall_time == 2e-7
