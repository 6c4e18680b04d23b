"""A suite's source as statements that can be looked up by name and compared across Python versions."""

from __future__ import annotations

import ast
import importlib.util
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
# These do not change what runs, or exist in some Python versions only.
IGNORED_FIELDS = {"ctx", "kind", "type_comment", "type_params", "annotation", "returns"}
QUOTE = "'"
"""Starts each of `words_in` that was a string."""
LONGEST_WORD = 200


def canonical(node: Any) -> str:
    """Like ast.dump, whose text changes between Python versions. Docstrings are left out."""
    if isinstance(node, list):
        return "[" + ",".join(canonical(item) for item in node if not _is_docstring(item)) + "]"
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):
        # Python 3.12 splits the literal parts differently.
        parts = (ascii(p.value)[1:-1] if isinstance(p, ast.Constant) else canonical(p) for p in node.values)
        return "f'" + "".join(parts) + "'"
    if isinstance(node, ast.AST):
        fields = [(name, value) for name, value in ast.iter_fields(node) if name not in IGNORED_FIELDS]
        text = ",".join(
            f"{name}={canonical(value)}" for name, value in sorted(fields) if value not in (None, [])
        )
        return f"{type(node).__name__}({text})"
    return ascii(node)


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


class Statement:
    def __init__(self, node: ast.AST, file: SourceFile) -> None:
        self.node, self.file = node, file

    @cached_property
    def text(self) -> str:
        return canonical(self.node)

    @cached_property
    def mentions(self) -> tuple[set[str], set[str]]:
        """The global names and the attributes that the statement uses."""
        names, attributes = set(), set()
        for node in ast.walk(self.node):
            if isinstance(node, ast.Name):
                names.add(node.id)
            elif isinstance(node, ast.Attribute):
                attributes.add(node.attr)
            elif isinstance(node, ast.alias):
                attributes.add(node.name)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                attributes.add(node.value)  # For getattr.
        if isinstance(self.node, FUNCTIONS):
            names -= _plain_locals(self.node)
        return names, attributes


def words_in(nodes: Iterable[ast.AST]) -> set[str]:
    """Each name and short string, by which code could refer to a helper or to a file.

    An f-string gives a pattern, with `*` for each of its fields.
    """
    words: set[str] = set()
    for node in (inner for outer in nodes for inner in ast.walk(outer)):
        if isinstance(node, ast.Name):
            words.add(node.id)
        elif isinstance(node, ast.Attribute):
            words.add(node.attr)
        elif isinstance(node, ast.alias):
            words.update(node.name.split("."))
        elif isinstance(node, ast.ImportFrom):
            words.update((node.module or "").split("."))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            words.add(QUOTE + node.value)
        elif isinstance(node, ast.JoinedStr):
            words.add(
                QUOTE + "".join(str(p.value) if isinstance(p, ast.Constant) else "*" for p in node.values)
            )
    return {word for word in words if len(word) <= LONGEST_WORD}


def _plain_locals(function: ast.FunctionDef | ast.AsyncFunctionDef) -> set[str]:
    """Names that surely are local, so that a global of the same name is not taken to be used."""
    found = {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
    for statement in function.body:
        if isinstance(statement, ast.Assign):
            found.update(target.id for target in statement.targets if isinstance(target, ast.Name))
    for part in (function.args, *function.decorator_list):
        found -= {node.id for node in ast.walk(part) if isinstance(node, ast.Name)}
    return found - {
        name for node in ast.walk(function) if isinstance(node, ast.Global) for name in node.names
    }


class Scope:
    """A module's or a class's statements, by the names that they bind."""

    def __init__(self, body: Iterable[ast.stmt], file: SourceFile) -> None:
        self.bindings: dict[str, list[Statement]] = defaultdict(list)
        self.effects: list[Statement] = []
        """Statements that bind nothing, such as a switch to eager mode. They count for every method."""
        self.flags: set[str] = set()
        self._variables: set[str] = set()
        for node, conditions in _flatten(body, []):
            statements = [Statement(part, file) for part in (*conditions, node)]
            names = self._bound_names(node)
            for name in names:
                self.bindings[name] += statements
            if not names:
                self.effects += statements

    def _bound_names(self, node: ast.AST) -> set[str]:
        if isinstance(node, DEFINITIONS):
            return {node.name}
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            return {(node.names[0].asname or node.names[0].name).split(".")[0]} - {"*"}
        if isinstance(node, (ast.Assign, ast.AnnAssign, ast.AugAssign)):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            parts = [part for target in targets for part in ast.walk(target) if isinstance(part, ast.Name)]
            self._variables.update(part.id for part in parts if isinstance(part.ctx, ast.Store))
            return set() if _is_flags_access(targets) else {part.id for part in parts} & self._variables
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            called, arguments = node.value.func, node.value.args
            if "DEFINE_" in ast.unparse(called) and arguments and isinstance(arguments[0], ast.Constant):
                self.flags.add(str(arguments[0].value))
                return {str(arguments[0].value)}
            if isinstance(called, ast.Attribute) and isinstance(called.value, ast.Name):
                return {called.value.id} & self._variables  # CASES.append(...)
        if isinstance(node, ast.For):
            # A loop that only fills tables belongs to those tables.
            filled = [self._bound_names(inner) for inner in node.body]
            return set().union(*filled) if all(filled) else set()
        return set()


def _is_flags_access(targets: list[Any]) -> bool:
    """`FLAGS.x = 1` reaches code that never mentions FLAGS."""
    return any(isinstance(target, ast.Attribute) and "FLAGS" in ast.unparse(target) for target in targets)


def _flatten(body: Iterable[ast.stmt], conditions: list[ast.AST]) -> Iterator[tuple[ast.AST, list[ast.AST]]]:
    """Yield each statement with the conditions above it, and each imported name on its own."""
    for node in body:
        if isinstance(node, ast.If):
            yield from _flatten([*node.body, *node.orelse], [*conditions, node.test])
        elif isinstance(node, ast.Try):
            handled = [inner for handler in node.handlers for inner in handler.body]
            yield from _flatten([*node.body, *handled, *node.orelse, *node.finalbody], conditions)
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            for alias in node.names:
                fields: dict[str, Any] = {**dict(ast.iter_fields(node)), "names": [alias]}
                yield ast.copy_location(type(node)(**fields), node), conditions
        elif not _is_docstring(node) and not isinstance(node, ast.Pass):
            yield node, conditions


class SourceFile:
    def __init__(self, path: str) -> None:
        with open(path, "rb") as file:
            text = importlib.util.decode_source(file.read())
        self.lines = text.split("\n")
        self.tree = ast.parse(text)
        self.scope = Scope(self.tree.body, self)

    @cached_property
    def classes(self) -> dict[str, ast.ClassDef]:
        return {node.name: node for node in ast.walk(self.tree) if isinstance(node, ast.ClassDef)}
