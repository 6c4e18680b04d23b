"""The pages of `profile --format html`, in Chromium with no network."""

import pytest
from click.testing import CliRunner

from asv_adapter.commands.main import main
from asv_adapter.profile.model import Subject
from asv_adapter.profile.ranking import CostChange, Explanation, Ranking
from asv_adapter.report.explanation import as_page
from tests.profile.samples import GRAPH, RUN_META, write_files

HOSTILE = "<img src=x onerror=alert(1)> $x^$ 名前"


@pytest.mark.parametrize(("view", "name"), [("scope", f"dense/{HOSTILE}"), ("op", HOSTILE)])
def test_a_view_shows_names_as_text(offline_page, tmp_path, view, name):
    files = write_files(tmp_path, *(text.replace("MatMul", HOSTILE) for text in (GRAPH, RUN_META)))
    path = tmp_path / "profile.html"
    arguments = ["--view", view, "--select", "cpu_micros,bytes,input_shapes", "--order-by", "micros"]
    done = CliRunner().invoke(main, ["profile", *files, *arguments, "--format", "html", "-o", str(path)])
    assert done.exit_code == 0, done.output
    offline_page.goto(path.as_uri())
    assert "1.90ms" in offline_page.locator("tr", has_text=name).inner_text()
    assert {name, "1.90ms", "100us"} <= set(offline_page.locator("svg text").all_text_contents())
    assert offline_page.locator("img").count() == 0


def test_a_difference_shows_names_as_text(offline_page, tmp_path):
    changes = [
        CostChange(HOSTILE, "demo/core.py:10", 40, 52_000, 1, 1, 52_000, "demo.core.parse", True),
        CostChange("demo.core.Parser.feed", "demo/core.py:31", 9000, 14_000, 100, 180, 7000, HOSTILE, True),
        CostChange("json.decoder.JSONDecoder.decode", "json/decoder.py:332", 9000, 2000, 7, 2, -7000),
    ]
    path = tmp_path / "difference.html"
    page = as_page(Explanation(HOSTILE, "a" * 40, "b" * 40, [HOSTILE], Ranking(Subject.FUNCTIONS, changes)))
    path.write_text(page, encoding="utf-8")
    offline_page.goto(path.as_uri())
    first = offline_page.locator("tr").nth(1).locator("td").all_inner_texts()
    assert first[:6] == ["+51.96ms", "40us", "52.00ms", "1", "+52.00ms", HOSTILE]
    assert {HOSTILE, "+51.96ms", "-7.00ms"} <= set(offline_page.locator("svg text").all_text_contents())
    assert offline_page.locator("li").all_inner_texts() == [HOSTILE]
    assert offline_page.locator("img").count() == 0
