import math
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

from asv_adapter import api
from tests.asv_results import commit_hash, write_definitions, write_result

MANUAL = (Path(__file__).parents[1] / "docs" / "formats.md").read_text()


@pytest.fixture
def folder(tmp_path):
    write_definitions(tmp_path, {"a.time_x": {"type": "time", "unit": "seconds", "version": "new"}})
    write_result(tmp_path, 0, {"a.time_x": [[1.0], [], "old"]})
    write_result(tmp_path, 1, {"a.time_x": [[2.0], [], "new"], "a.track_y": [[math.nan], []]})
    write_result(tmp_path, 2, {"a.time_x": [None, [], "new"], "a.track_y": [[5], []]})
    return tmp_path


def test_arrays_tell_every_kind_of_gap_apart(folder):
    arrays = api.to_arrays(api.read_results(folder))
    assert [origin.commit for origin in arrays.origins] == [commit_hash(number) for number in range(3)]
    assert [series.name for series in arrays.series] == ["a.time_x", "a.track_y"]
    assert arrays.statuses.tolist() == [["outdated", "absent"], ["ok", "skipped"], ["failed", "ok"]]
    np.testing.assert_array_equal(arrays.values, [[np.nan, np.nan], [2, np.nan], [np.nan, 5]])
    assert api.to_arrays(api.read_results(folder), outdated=True).values[0, 0] == 1
    assert api.to_arrays([]).values.shape == (0, 0)


def test_test_results_of_one_commit(folder):
    (result,) = api.read_results(str(folder), commits=[commit_hash(0)])
    message = api.to_test_results(result)
    assert (message.commit_id.hash, message.entries.entry[0].wall_time) == (commit_hash(0), 1)
    assert api.from_proto(message) == api.entries_of(result)
    assert api.to_test_results(result, type(message)) == message
    with pytest.raises(TypeError, match="BenchmarkEntries"):
        api.to_proto([], type(message))
    with pytest.raises(TypeError, match="not bytes"):
        api.from_proto(b"")


def test_damage_raises_unless_it_is_handled(folder):
    write_result(folder, 1, {}).write_text("{")
    with pytest.raises(api.UserError, match=commit_hash(1)[:8]):
        list(api.read_results(folder))
    messages = []
    assert len(list(api.read_results(folder, on_damage=messages.append))) == 2
    assert len(messages) == 1
    with pytest.raises(api.UserError, match="no folder"):
        api.read_results(folder / "absent")


def test_the_manuals_examples(project):
    project.commit({"asv.conf.json": '{"version": 1, "repo": ".", "results_dir": ".asv/results"}'})
    project.commit()
    project.write({"log": 'entry { name: "A.a" wall_time: 0.5 }'})
    project.adapter("import", "log", "--commit", "HEAD", "--python", "same")
    for line in re.findall(r"^\$ asv-adapter (.*)", MANUAL, re.MULTILINE):
        project.adapter(*shlex.split(line))
    assert api.read_entries(project.root / "out.pb") == [api.Entry("A.a", wall_time=0.5)]
    assert ",A.a,,wall_time,0.5,,seconds," in (project.root / "all.csv").read_text()
    assert len(list(api.read_results(project.results_dir))) == 2
    (example,) = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    assert project.run(sys.executable, "-c", example).stdout == "A.a 0.5 seconds\nA.a True\n"
