"""The export that one would write by hand, with asv's reader and TensorFlow's classes.

Usage: python plain_export.py RESULTS_DIR OUTPUT_DIR pb|json. Prints how long TensorFlow took to import.
"""

import itertools
import json
import math
import os
import sys
import time
from pathlib import Path

from asv.results import iter_results


def export(results_dir, output, format_name, test_log_pb2, json_format):
    definitions = json.loads((results_dir / "benchmarks.json").read_text())
    output.mkdir(exist_ok=True)
    for result in iter_results(str(results_dir)):
        entries = test_log_pb2.BenchmarkEntries()
        for key in result.get_all_result_keys():
            definition, axes = definitions[key], result.get_result_params(key)
            values, spreads = result.get_result_value(key, axes), result.get_result_stats(key, axes)
            for case, value, spread in zip(itertools.product(*axes), values, spreads, strict=True):
                entry = entries.entry.add(name=f"{key}({', '.join(case)})" if case else key)
                extras = entry.extras
                extras["asv.unit"].string_value = definition["unit"]
                extras["asv.version"].string_value = result.benchmark_version[key]
                for name, param in zip(definition["param_names"], case, strict=True):
                    extras[f"asv.param.{name}"].string_value = param
                if value is None or math.isnan(value):
                    extras["asv.status"].string_value = "failed" if value is None else "skipped"
                    value = math.nan
                if spread:
                    entry.iters = spread["number"] * spread["repeat"]
                    for name, number in spread.items():
                        extras[f"asv.{name}"].double_value = number
                if definition["type"] == "time":
                    entry.wall_time = value
                else:
                    entry.metrics.add(name="value", value=value)
        data = (
            entries.SerializeToString()
            if format_name == "pb"
            else json_format.MessageToJson(entries, indent=None).encode()
        )
        (
            output / f"{result.commit_hash[:8]}-{result.params['machine']}-{result.env_name}.{format_name}"
        ).write_bytes(data)


if __name__ == "__main__":
    started = time.perf_counter()
    from google.protobuf import json_format
    from tensorflow.core.util import test_log_pb2

    import_s = time.perf_counter() - started
    export(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], test_log_pb2, json_format)
    print(import_s, flush=True)
    os._exit(0)  # Unloading TensorFlow is no part of the export either.
