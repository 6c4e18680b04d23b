"""TensorFlow's TestResults message: entries, with the commit, machine and time of their run."""

from collections.abc import Iterable
from typing import Any

from google.protobuf import json_format

from asv_adapter.formats import entries as entries_format
from asv_adapter.formats import marks
from asv_adapter.formats.descriptors import message_class
from asv_adapter.formats.document import Document
from asv_adapter.records import Entry, Kind, Result

TEST_RESULTS = "tensorflow.TestResults"
ENVIRONMENT_ARGUMENT = "--environment="
TENSORFLOW_DISTRIBUTIONS = ("tensorflow", "tensorflow-cpu", "tf-nightly")


def from_message(message: Any) -> Document:
    """Reads no `env_vars`: TensorFlow's gatherer puts its whole process environment there."""
    machine = message.machine_configuration
    params = {
        "arch": machine.platform_info.machine,
        "os": f"{machine.platform_info.system} {machine.platform_info.release}".strip(),
        "cpu": machine.cpu_info.cpu_info,
        "num_cpu": machine.cpu_info.num_cores,
        "ram": machine.memory_info.total,
    }
    environments = [
        argument.removeprefix(ENVIRONMENT_ARGUMENT)
        for argument in message.run_configuration.argument
        if argument.startswith(ENVIRONMENT_ARGUMENT)
    ]
    started_at_ms = message.start_time * 1000
    return Document(
        marks.executions(entries_format.from_message(message.entries), started_at_ms),
        native=message.benchmark_type == message.CPP_MICROBENCHMARK,
        commit=message.commit_id.hash,
        machine=machine.hostname,
        environment=environments[0] if environments else "",
        machine_params={key: str(value) for key, value in params.items() if value},
        started_at_ms=started_at_ms,
    )


def to_message(result: Result, entries: Iterable[Entry]) -> Any:
    message = _header(result)
    message.entries.MergeFromString(entries_format.to_binary(entries))
    message.entries.SetInParent()
    return message


def to_binary(result: Result, entries: Iterable[Entry]) -> bytes:
    data: bytes = to_message(result, entries).SerializeToString(deterministic=True)
    return data


def to_json(result: Result, entries: Iterable[Entry]) -> bytes:
    """Spells out the fields that TensorFlow's uploader looks up, where canonical JSON drops a zero."""
    fields = {"startTime": "0", **json_format.MessageToDict(_header(result))}
    # A map's order varies from process to process.
    fields["runConfiguration"]["envVars"] = dict(
        sorted(fields["runConfiguration"].get("envVars", {}).items())
    )
    objects = entries_format.json_object(entries).get("entry", [])
    fields["entries"] = {"entry": [{"name": "", "wallTime": 0.0, **entry} for entry in objects]}
    return entries_format.dump_json(fields)


def _header(result: Result) -> Any:
    origin = result.origin
    params = {key: str(value) for key, value in origin.params.items() if value is not None}
    system, _, release = params.get("os", "").partition(" ")
    versions = [origin.requirements.get(name) for name in TENSORFLOW_DISTRIBUTIONS]
    return message_class(TEST_RESULTS)(
        name=f"{origin.machine}/{origin.environment}",
        commit_id={"hash": origin.commit},
        start_time=(result.started_at_ms or origin.date_ms) // 1000,
        run_time=result.duration_s,
        benchmark_type=_benchmark_type(result),
        tf_version=next((str(version) for version in versions if version), ""),
        machine_configuration={
            "hostname": origin.machine,
            "platform_info": {"machine": params.get("arch"), "system": system, "release": release},
            # asv's `ram` is free text, in bytes or kilobytes, so it has no safe place here.
            "cpu_info": {"cpu_info": params.get("cpu"), "num_cores": _count(params.get("num_cpu", ""))},
        },
        run_configuration={
            "argument": [ENVIRONMENT_ARGUMENT + origin.environment],
            "env_vars": {key: str(value) for key, value in origin.env_vars.items() if value is not None},
        },
    )


def _count(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 10 else 0


def _benchmark_type(result: Result) -> str:
    native = {run.method.kind == Kind.NATIVE or run.method.suite == Kind.NATIVE for run in result.runs}
    if True not in native:
        return "PYTHON_BENCHMARK"
    hand_written = not all(measurement.in_runs for measurement in result.measurements)
    return "UNKNOWN" if False in native or hand_written else "CPP_MICROBENCHMARK"
