from asv_adapter.formats.descriptors import message_class
from protos import regenerate


def test_committed_descriptor_sets_match_the_sources(tmp_path):
    regenerate.compile_all(tmp_path)
    fresh = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert "test_log.binpb" in fresh
    assert {path.name: path.read_bytes() for path in regenerate.DESCRIPTOR_SETS.iterdir()} == fresh


def test_a_message_has_tensorflows_wire_format():
    entries = message_class("tensorflow.BenchmarkEntries")(entry=[{"name": "a", "iters": 3}])
    assert entries.SerializeToString() == b"\n\x05\n\x01a\x10\x03"
