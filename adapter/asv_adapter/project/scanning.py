"""What a suite's text tells `init` and `list`. Only a worker's listing is complete."""

import ast
from pathlib import Path
from typing import NamedTuple

from asv_adapter.errors import UserError


class Scan(NamedTuple):
    has_benchmarks: bool
    methods: list[str]
    """`Class.method`, without cases or inherited methods."""
    imports: set[str]
    """The top-level packages that it imports unconditionally."""


def scan(path: Path) -> Scan:
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid Python: {error}. Correct it, or leave it out.") from None
    classes = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    methods = [
        f"{cls.name}.{node.name}"
        for cls in classes
        for node in cls.body
        if isinstance(node, ast.FunctionDef) and node.name.startswith("benchmark") and cls.bases
    ]
    ancestry = [ast.unparse(part) for cls in classes for part in (*cls.bases, *cls.keywords)]
    imports = set()
    for node in tree.body:
        if isinstance(node, ast.Import):
            imports |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            imports.add(node.module)
            ancestry += [
                alias.asname or alias.name
                for alias in node.names
                if not node.module.startswith(("asv_adapter", "tensorflow"))
            ]
    has_benchmarks = bool(methods) or any("Benchmark" in name for name in ancestry)
    return Scan(
        has_benchmarks,
        methods,
        {"protobuf" if n.startswith("google.protobuf") else n.split(".")[0] for n in imports},
    )
