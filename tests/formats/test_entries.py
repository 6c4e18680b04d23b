"""Our encodings against TensorFlow's own generated classes, in both directions."""

import json
import re

import pytest
from google.protobuf import json_format, text_format
from hypothesis import given
from tensorflow.core.util import test_log_pb2

from asv_adapter import api
from asv_adapter.formats import entries, recognition, test_results
from asv_adapter.formats.descriptors import pool
from asv_adapter.records import Entry, Origin, Result
from tests.formats.strategies import entries_of, entry_lists, exactly

RESULT = Result(
    Origin("c" * 40, 5000, "box", "py3", params={"arch": "arm", "num_cpu": "4", "os": "Linux 6"}),
    (),
    started_at_ms=7000,
    duration_s=1.5,
)


def tensorflow_message(records):
    message = test_log_pb2.BenchmarkEntries()
    for name, iters, cpu_time, wall_time, throughput, extras, metrics in records:
        entry = message.entry.add(
            name=name, iters=iters, cpu_time=cpu_time, wall_time=wall_time, throughput=throughput
        )
        for key, value in extras.items():
            setattr(entry.extras[key], "string_value" if isinstance(value, str) else "double_value", value)
        for metric in metrics:
            added = entry.metrics.add(name=metric.name, value=metric.value)
            for bound in ("min_value", "max_value"):
                if getattr(metric, bound) is not None:
                    getattr(added, bound).value = getattr(metric, bound)
    return message


def test_every_message_has_tensorflows_fields():
    def shape(file):
        return {
            (
                message.name,
                field.name,
                field.number,
                field.type,
                field.is_repeated,
                *(getattr(part, "name", None) for part in (field.message_type, field.containing_oneof)),
                *((value.name, value.number) for value in getattr(field.enum_type, "values", ())),
            )
            for message in file.message_types_by_name.values()
            for field in message.fields
        }

    assert shape(pool().FindFileByName("test_log.proto")) == shape(test_log_pb2.TestResults.DESCRIPTOR.file)


@given(entry_lists)
def test_tensorflow_reads_all_that_we_write(records):
    Entries, Results = test_log_pb2.BenchmarkEntries, test_log_pb2.TestResults
    expected = text_format.MessageToString(tensorflow_message(records))
    for message in (
        Entries.FromString(entries.to_binary(records)),
        text_format.Parse(entries.to_text(records).decode(), Entries()),
        json_format.Parse(entries.to_json(records), Entries()),
        Results.FromString(test_results.to_binary(RESULT, records)).entries,
        json_format.Parse(test_results.to_json(RESULT, records), Results()).entries,
    ):
        assert text_format.MessageToString(message) == expected
    assert entries.to_text(records).decode() == text_format.MessageToString(
        tensorflow_message(records), as_utf8=True
    )
    assert json.loads(entries.to_json(records)) == json_format.MessageToDict(tensorflow_message(records))


@given(entry_lists)
def test_we_read_all_that_tensorflow_writes(records):
    inner = tensorflow_message(records)
    outer = test_log_pb2.TestResults(target="//a:b", entries=inner, commit_id={"hash": "abc"})
    outer.machine_configuration.device_info.add().Pack(test_log_pb2.GPUInfo(model="K80"))
    for message in (inner, outer):
        for data in (
            message.SerializeToString(),
            str(message).encode(),
            text_format.MessageToString(message, as_one_line=True).encode(),
            json_format.MessageToJson(message).encode(),
            json_format.MessageToJson(message, preserving_proto_field_name=True).encode(),
        ):
            document = recognition.parse(data)
            assert exactly(entries_of(document)) == exactly(records)
            assert document.commit == ("abc" if message is outer else "")
        assert exactly(api.from_proto(message)) == exactly(records)
    log = f"INFO: start\n{inner}\nOK\n".encode()
    assert exactly(entries_of(recognition.parse(log))) == exactly(records)


def test_test_results_has_what_the_uploader_looks_up():
    fields = json.loads(test_results.to_json(RESULT, [Entry("only a name")]))
    assert (fields["name"], fields["startTime"], fields["runTime"]) == ("box/py3", "7", 1.5)
    assert fields["entries"]["entry"] == [{"name": "only a name", "wallTime": 0.0}]
    assert fields["benchmarkType"] == "PYTHON_BENCHMARK"
    document = recognition.parse(json.dumps(fields).encode())
    assert (document.commit, document.machine, document.environment) == ("c" * 40, "box", "py3")
    assert document.machine_params == RESULT.origin.params


def test_iters_past_64_bits_is_not_wrapped_around():
    with pytest.raises(ValueError, match="64 bits"):
        entries.to_binary([Entry("a", iters=2**63)])


def test_extras_are_written_in_the_order_of_their_keys():
    keys = [f"key{number:02}" for number in range(20)]
    records = [Entry("a", extras=dict.fromkeys(reversed(keys), 1.0))]
    for data in (entries.to_text(records), entries.to_json(records), test_results.to_json(RESULT, records)):
        assert re.findall(r"key\d+", data.decode()) == keys


def test_a_lone_surrogate_is_replaced():
    records = [Entry("a\udc80", extras={"k": "é\udc80"})]
    for data in (entries.to_text(records), entries.to_json(records)):
        assert '"a?"' in data.decode() and '"é?"' in data.decode()
