"""The views against `tf.compat.v1.profiler`: equal text, but for the documented faults."""

import json
import random
import re
from collections import Counter

import numpy
import pytest

from asv_adapter.profile.op_view import op_view
from asv_adapter.profile.query import COLUMNS, METRICS, ORDERS, Query
from asv_adapter.profile.scope_view import scope_view
from asv_adapter.report.profile_data import as_chrome_trace
from asv_adapter.report.profile_text import op_text, scope_text
from tests.profile import graphs
from tests.profile.graphs import both_profilers, tf

QUERIES_PER_GRAPH = 250


def query_of(options):
    plain = {key: value for key, value in options.items() if not key.startswith("min_")}
    return Query(
        **{key: tuple(map(re.compile, value)) if "regexes" in key else value for key, value in plain.items()},
        minimums={key[4:]: value for key, value in options.items() if key not in plain},
    )


def ours(profile, view, options):
    show, write = (scope_view, scope_text) if view == "scope" else (op_view, op_text)
    return write(show(profile, query_of(options)), options["select"], profile.subject)


def random_options(chance, profile, view):
    nodes = list(profile.nodes.values())

    def name_pattern():
        node = chance.choice(nodes)
        name = node.name if view == "scope" else node.op
        scope = name.split("/")[0]
        return chance.choice(
            [name, scope, scope + ".*", name[:2] + ".*", ".*" + name[-3:], f".*{name[-1]}.*"]
        )

    def type_pattern():
        name = chance.choice(sorted(chance.choice(nodes).types))
        return chance.choice([name, name[0] + ".*", ".*[a-m]", "_trainable_variables", ".*gpu.*|.*Scope.*"])

    options = {
        "select": chance.sample(COLUMNS, chance.randint(1, 8)),
        "order_by": chance.choice(ORDERS),
        "max_depth": chance.choice([0, 1, 2, 3, 4, 10, 10, 10, 100, 100, 100]),
        "step": chance.randrange(-1, profile.step_count),
        "account_displayed_op_only": chance.random() < 0.3,
    }
    if chance.random() < 0.5:
        options["account_type_regexes"] = [type_pattern() for _ in range(chance.randint(1, 3))]
    for kind in ("start", "trim", "show", "hide"):
        if chance.random() < 0.25:
            options[f"{kind}_name_regexes"] = [name_pattern() for _ in range(chance.randint(1, 3))]
    for metric in (*METRICS, "occurrence"):
        if chance.random() < 0.08:
            # Some node's very value, so that the boundary is tested.
            cost = chance.choice(nodes).cost(options["step"])
            options[f"min_{metric}"] = getattr(cost, metric.replace("occurrence", "runs")) or 1
    return options


def has_costly_unaccounted_ancestor(profile, options):
    """Whether tfprof would leak a cost into its totals. Worked out without the view under test."""
    query = query_of(options)
    accounted = {name for name, node in profile.nodes.items() if query.accounts(node)}
    names = [*accounted, *(name.rpartition("/")[0] for name in profile.nodes)]
    scopes_count = any(pattern.fullmatch("_kTFScopeParent") for pattern in query.account_type_regexes)
    holders = [name for name in names if name in accounted or (scopes_count and name not in profile.nodes)]
    ancestors = {name[: slash.start()] for name in holders for slash in re.finditer("/", name)}
    costs = (profile.nodes[name].cost(query.step) for name in ancestors - accounted if name in profile.nodes)
    return any(any(cost[:-1]) for cost in costs)


def without_leaked_definitions(text, options):
    """tfprof counts each unaccounted ancestor as a definition, and the root too if totals are redone."""
    if "account_type_regexes" in options:
        return re.sub(r"(\|(1|--)/)\d+", r"\1N", text)
    return re.sub(r"(\|--/)\d+", r"\1N", text) if options["account_displayed_op_only"] else text


@pytest.mark.parametrize(
    ("model", "trace", "steps"),
    [
        (graphs.convolutions, graphs.traced, 1),
        (graphs.training, graphs.traced, 2),
        (graphs.loop, graphs.traced, 1),
        (graphs.training, graphs.accelerated, 4),
    ],
)
def test_random_queries_print_what_tensorflow_prints(model, trace, steps, tmp_path):
    graph, traces = trace(model, steps)
    chance, seen = random.Random(f"{model.__name__} {steps}"), Counter()
    with both_profilers(graph, graphs.without_kernel_names(traces), tmp_path) as (profile, ask):
        while seen["agreed"] < QUERIES_PER_GRAPH:
            view = chance.choice(["scope", "op"])
            options = random_options(chance, profile, view)
            if view == "scope" and has_costly_unaccounted_ancestor(profile, options):
                continue
            # With one regex in place of several, tfprof cannot count a node twice.
            either = "|".join(options.get("account_type_regexes", [".*"]))
            expected = ask(view, {**options, "account_type_regexes": [either]})
            found = ours(profile, view, options)
            if view == "scope":
                expected, found = (without_leaked_definitions(text, options) for text in (expected, found))
            assert found == expected, (view, options)
            seen.update({"agreed": 1, view: found.count("\n") > 2})
    assert min(seen["scope"], seen["op"]) > QUERIES_PER_GRAPH / 5, "too few queries showed any rows"
    if trace is graphs.accelerated:
        assert any(node.cost(-1).accelerator_micros for node in profile.nodes.values())
        assert {len(node.steps) for node in profile.nodes.values()} >= {1, 2, 3, 4}


def test_text_files_give_what_tensorflow_prints(tmp_path):
    def as_saved_on_windows(message):
        return f"# A comment\n\n{message}".replace("\n", "\r\n").encode("utf-8-sig")

    graph, traces = graphs.traced(graphs.loop)
    with both_profilers(graph, traces, tmp_path, as_saved_on_windows) as (profile, ask):
        options = {"select": COLUMNS, "max_depth": 100}
        assert ours(profile, "scope", options) == ask("scope", options)


def test_chrome_trace_has_the_spans_of_tensorflows_timeline(tmp_path):
    def spans(text):
        events = json.loads(text)["traceEvents"]
        return sorted((event["name"], event["ts"], event["dur"]) for event in events if event["ph"] == "X")

    with both_profilers(*graphs.accelerated(graphs.convolutions, 2), tmp_path) as (profile, ask):
        options = {"select": ["micros"], "order_by": "micros", "step": 1}
        ask("scope", {**options, "output": f"timeline:outfile={tmp_path / 'timeline'}"})
        found = spans(as_chrome_trace(scope_view(profile, query_of(options)), "title"))
    assert len(found) > 10
    assert found == spans((tmp_path / "timeline_1").read_text())


def test_a_node_that_matches_two_type_regexes_counts_once(tmp_path):
    with both_profilers(*graphs.traced(graphs.convolutions), tmp_path) as (profile, ask):
        options = {"select": ["params"], "account_type_regexes": ["VariableV2", "_trainable_variables"]}
        assert " 740 params" in ask("op", options)
        assert " 370 params" in ours(profile, "op", options)


def test_an_unaccounted_ancestor_adds_nothing_to_totals(tmp_path):
    with both_profilers(*graphs.traced(graphs.convolutions), tmp_path) as (profile, ask):
        options = {"select": ["params", "occurrence"], "account_type_regexes": ["Assign"]}
        assert "conv2d/bias (5, --/5 params, --/1|--/2)" in ask("scope", options)
        assert "conv2d/bias (5, --/0 params, --/0|--/1)" in ours(profile, "scope", options)
        assert "_TFProfRoot (--/0 params, --/0|--/4)" in ours(profile, "scope", options)


def test_an_input_has_the_shape_of_the_output_that_it_names(tmp_path):
    def uneven():
        x = tf.placeholder(tf.float32, [10])
        return tf.concat(tf.split(x, [3, 7]), 0, name="joined"), {x: numpy.ones(10)}

    with both_profilers(*graphs.traced(uneven), tmp_path) as (profile, ask):
        assert "joined (0:3|1:3|2:1)" in ask("scope", {"select": ["input_shapes"]})
        assert "joined (0:3|1:7|2:1)" in ours(profile, "scope", {"select": ["input_shapes"]})


def test_a_fused_kernels_time_is_not_that_of_the_op_that_lent_its_name(tmp_path):
    graph, _ = graphs.traced(graphs.convolutions, steps=0)
    trace = tf.RunMetadata()
    trace.step_stats.dev_stats.add(device=graphs.CPU).node_stats.add(
        node_name="conv2d/BiasAdd",
        all_start_micros=1,
        op_end_rel_micros=900,
        timeline_label="conv2d/BiasAdd = _MklNativeConv2DWithBias(x, conv2d/kernel/read, conv2d/bias/read)",
    )
    with both_profilers(graph, [trace], tmp_path) as (profile, ask):
        options = {"select": ["cpu_micros"], "order_by": "micros", "min_micros": 1}
        assert ask("op", options).splitlines()[1].split()[:2] == ["BiasAdd", "900us"]
        assert ours(profile, "op", options).splitlines()[1].split()[:2] == [
            "_MklNativeConv2DWithBias",
            "900us",
        ]
        flops = {"select": ["float_ops"], "order_by": "float_ops", "max_depth": 1}
        assert ours(profile, "op", flops) == ask("op", flops)
    assert "conv2d/BiasAdd ran as _MklNativeConv2DWithBias" in profile.notes[0]
