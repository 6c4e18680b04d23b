"""Results folders as asv writes them, and an independent reading of what an export must hold."""

import hashlib
import itertools
import json

COLUMNS = ["result", "params", "version", "started_at", "duration", "stats_ci_99_a", "stats_ci_99_b"]
COLUMNS += ["stats_q_25", "stats_q_75", "stats_number", "stats_repeat", "samples", "profile"]


def commit_hash(number):
    return hashlib.sha1(str(number).encode()).hexdigest()


def write_definitions(folder, definitions):
    folder.mkdir(parents=True, exist_ok=True)
    named = {name: {"name": name, **definition} for name, definition in definitions.items()}
    (folder / "benchmarks.json").write_text(json.dumps({**named, "version": 2}))


def write_result(folder, number, rows, machine="box", environment="py3", **fields):
    (folder / machine).mkdir(parents=True, exist_ok=True)
    (folder / machine / "machine.json").write_text(json.dumps({"machine": machine, "version": 1}))
    data = {
        "commit_hash": commit_hash(number),
        "env_name": environment,
        "date": 1_600_000_000_000 + number * 1000,
        "params": {"machine": machine, "python": "3"},
        "python": "3",
        "requirements": {},
        "result_columns": COLUMNS,
        "results": rows,
        "version": 2,
        **fields,
    }
    path = folder / machine / f"{commit_hash(number)[:8]}-{environment}.json"
    path.write_text(json.dumps({key: value for key, value in data.items() if value is not None}))
    return path


def values_by_asv(result):
    """Each entry name's value, statistics and samples, from asv's own Results object."""
    for key in result.get_all_result_keys():
        axes = result.get_result_params(key)
        cases = list(itertools.product(*axes))
        columns = (getattr(result, f"get_result_{what}")(key, axes) for what in ("value", "stats", "samples"))
        for case, *found in zip(cases, *columns, strict=True):
            yield f"{key}({', '.join(case)})" if case else key, *found
