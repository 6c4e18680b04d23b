"""The scope and op views as tfprof prints them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator

from asv_adapter.profile.model import Cost, Node, Subject, total_of
from asv_adapter.profile.query import COLUMNS, METRICS, OpRow, OpTable, ScopeRow

LEGENDS = {
    "params": "# parameters",
    "float_ops": "# float_ops",
    "bytes": "requested bytes",
    "peak_bytes": "peak bytes",
    "residual_bytes": "residual bytes",
    "output_bytes": "output bytes",
    "micros": "total execution time",
    "accelerator_micros": "accelerator execution time",
    "cpu_micros": "cpu execution time",
    "device": "assigned devices",
    "op_types": "op types",
    "occurrence": "op count (run|defined)",
    "input_shapes": "input shapes",
}
OP_LEGENDS = {**LEGENDS, "occurrence": "op occurrence (run|defined)"}
OP_COLUMNS = (*METRICS[2:], *METRICS[:2], *COLUMNS[len(METRICS) :])


def _scaled(*units: str) -> Callable[[int], str]:
    def write(value: int) -> str:
        for power in range(len(units) - 1, 0, -1):
            if value >= 1000**power:
                return f"{value / 1000**power:.2f}{units[power]}"
        return f"{value}{units[0]}"

    return write


format_count = _scaled("", "k", "m", "b")
format_micros = _scaled("us", "ms", "sec")
format_bytes = _scaled("B", "KB", "MB")


def format_metric(metric: str, cost: Cost) -> str:
    write = format_bytes if "bytes" in metric else format_micros if "micros" in metric else format_count
    return write(getattr(cost, metric))


def columns_of(select: Collection[str], subject: Subject, order: tuple[str, ...] = COLUMNS) -> list[str]:
    """`micros` brings the accelerator and CPU columns along, where there can be an accelerator."""
    implied = ("accelerator_micros", "cpu_micros") if "micros" in select and subject is Subject.OPS else ()
    return [column for column in order if column in select or column in implied]


def _inputs(node: Node) -> list[str]:
    return [f"{n}:{'x'.join(map(str, shape)) or 'unknown'}" for n, shape in enumerate(node.input_shapes)]


def scope_cell(row: ScopeRow, column: str) -> str:
    def pair(metric: str) -> str:
        own = format_metric(metric, row.own) if row.accounted else "--"
        return f"{own}/{format_metric(metric, row.total)}"

    match column:
        case "params":
            shape = "x".join(map(str, row.node.shape))
            return f"{shape}{', ' if shape else ''}{pair(column)} params"
        case "float_ops":
            return f"{pair(column)} flops"
        case "device":
            return row.node.device
        case "op_types":
            return "|".join(sorted(row.node.types))
        case "occurrence":
            return f"{pair('runs')}|{pair('defined')}"
        case "input_shapes":
            return "|".join(_inputs(row.node))
    return pair(column)


def scope_text(root: ScopeRow, select: Collection[str], subject: Subject) -> str:
    columns = columns_of(select, subject)
    lines = ["node name | " + " | ".join(LEGENDS[column] for column in columns)]
    for level, row in root.walk():
        cells = [scope_cell(row, column) for column in columns if column != "device" or row.node.device]
        lines.append(f"{'  ' * level}{row.node.name} ({', '.join(cells)})")
    return "\n".join(lines) + "\n"


def op_cell(row: OpRow, total: Cost, column: str) -> str:
    match column:
        case "device":
            return "|".join(sorted({node.device for node, _ in row.members}))
        case "op_types":
            return "|".join(sorted({name for node, _ in row.members for name in node.types}))
        case "occurrence":
            return f"{row.own.runs}|{row.own.defined}"
        case "input_shapes":
            return "\n".join(_signatures(row))
    own, cumulative, whole = (getattr(cost, column) for cost in (row.own, row.cumulative, total))
    counts = (own if "bytes" in column else cumulative) > 0 and whole
    shares = (100 * cumulative / whole, 100 * own / whole) if counts else (0, 0)
    unit = f" {column}" if column in ("params", "float_ops") else ""
    return f"{format_metric(column, row.own)}{unit} ({shares[0]:.2f}%, {shares[1]:.2f}%)"


def _signatures(row: OpRow) -> Iterator[str]:
    costs = defaultdict(list)
    for node, cost in row.members:
        costs[",\t".join(_inputs(node))].append(cost)
    totals = {inputs: total_of(costs[inputs]) for inputs in sorted(costs)}
    for inputs, cost in sorted(totals.items(), key=lambda item: -item[1].runs):
        counts = f"(run*{cost.runs}|defined*{cost.defined})"
        yield f"input_type: {inputs}\t{counts}\texec_time: {format_micros(cost.micros)}"


def op_text(table: OpTable, select: Collection[str], subject: Subject) -> str:
    columns = columns_of(select, subject, OP_COLUMNS)
    widths = {**dict.fromkeys(METRICS, 30), "occurrence": 10}
    # Few function names fit tfprof's 25 characters.
    name_width = max([25, *(len(row.name) + 1 for row in table.rows if subject is Subject.FUNCTIONS)])
    lines = ["node name | " + " | ".join(OP_LEGENDS[column] for column in columns)]
    for row in table.rows:
        cells = {column: op_cell(row, table.total, column).rjust(widths.get(column, 0)) for column in columns}
        signatures = cells.pop("input_shapes", None)
        lines.append(row.name.ljust(name_width) + ", ".join(cells.values()))
        if signatures:
            lines += ["", signatures, ""]
    return "\n".join(lines) + "\n"
