"""A method's version: a digest of the code that it can reach in its suite.

Reach is followed by name, which errs towards too much: a needless new version loses a
comparison, but a missed one joins numbers that mean different things.
"""

from __future__ import annotations

import ast
import dataclasses
import enum
import hashlib
import inspect
import sys
import textwrap
from collections.abc import Iterable
from typing import Any

from .syntax import DEFINITIONS, FUNCTIONS, Scope, SourceFile, Statement, words_in

CASES = "_benchmark_parameters"
NEVER_CALLED = {"setUp", "tearDown", "setUpClass", "tearDownClass"}


def digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:12]


class ClassCode:
    def __init__(self, node: ast.ClassDef, file: SourceFile) -> None:
        self.scope = Scope(node.body, file)
        header = [*node.decorator_list, *node.bases, *(keyword.value for keyword in node.keywords)]
        self.always = [Statement(part, file) for part in header] + self.scope.effects

    def members(self, names: Iterable[str]) -> list[Statement]:
        return [statement for name in names for statement in self.scope.bindings.get(name, ())]


class SuiteCode:
    def __init__(self, paths: list[str]) -> None:
        self._files = {path: SourceFile(path) for path in paths}
        self._main = self._files[paths[0]]
        self._classes: dict[ast.ClassDef, ClassCode] = {}
        self._reached: dict[tuple[type, str], list[Statement]] = {}

    def _class_code(self, node: ast.ClassDef, file: SourceFile) -> ClassCode:
        if node not in self._classes:
            self._classes[node] = ClassCode(node, file)
        return self._classes[node]

    def _code_of(self, cls: type) -> ClassCode | None:
        file = self._files.get(getattr(sys.modules.get(cls.__module__), "__file__", None) or "")
        return (
            self._class_code(file.classes[cls.__name__], file)
            if file and cls.__name__ in file.classes
            else None
        )

    def _lineage(self, cls: type) -> list[ClassCode]:
        return [code for code in map(self._code_of, cls.__mro__) if code]

    def version(self, cls: type, family: str) -> str:
        return self._digest(self._reach_of(cls, family))

    def words(self, cls: type, family: str) -> set[str]:
        """What the method's code mentions, and so may take from files that its version leaves out."""
        return words_in(statement.node for statement in self._reach_of(cls, family))

    def _digest(self, statements: list[Statement]) -> str:
        return digest(statement.text for statement in sorted(statements, key=self._order))

    def _reach_of(self, cls: type, family: str) -> list[Statement]:
        if (cls, family) not in self._reached:
            # A base class from outside the suite may call any method that overrides one of its own.
            outside = {name for base in cls.__mro__ if not self._code_of(base) for name in vars(base)}
            start = list(self._main.scope.effects)
            for code in self._lineage(cls):
                names = [name for name in code.scope.bindings if name in outside or name.startswith("__")]
                start += code.always + code.members({family, *names} - NEVER_CALLED)
            start += (
                self._statements_of(getattr(cls, family, None)) if not self._definition(cls, family) else []
            )
            self._reached[cls, family] = self._reach(start, cls)
        return self._reached[cls, family]

    def _reach(self, start: list[Statement], cls: type) -> list[Statement]:
        lineage = self._lineage(cls)
        reached: dict[ast.AST, Statement] = {}
        seen: set[ast.AST] = set()
        pending = list(start)
        while pending:
            statement = pending.pop()
            node, home = statement.node, statement.file
            if node in seen:
                continue
            seen.add(node)
            if isinstance(node, ast.ClassDef):
                code = self._class_code(node, home)
                if code not in lineage:
                    helpers = [
                        name for name in code.scope.bindings if not name.startswith(("benchmark", CASES))
                    ]
                    pending += code.always + code.members(helpers)
                continue
            reached[node] = statement
            names, attributes = statement.mentions
            for code in lineage:
                pending += code.members(names | attributes)
            for file in self._files.values():
                wanted = names | (attributes & file.scope.flags if file is home else attributes)
                found = [s for name in wanted & file.scope.bindings.keys() for s in file.scope.bindings[name]]
                if file is not home:
                    # Another file's imports say nothing of what a name means here.
                    found = [s for s in found if not isinstance(s.node, ast.Import)]
                    found += file.scope.effects if found else []
                pending += found
        return list(reached.values())

    def _order(self, statement: Statement) -> tuple[bool, bool, int, str]:
        """Moving a definition or an import changes nothing. Moving any other statement may."""
        ordered = isinstance(statement.node, ast.stmt) and not isinstance(
            statement.node, (*DEFINITIONS, ast.Import, ast.ImportFrom, ast.Assign)
        )
        in_main = ordered and statement.file is self._main
        return ordered, in_main, getattr(statement.node, "lineno", 0) if in_main else 0, statement.text

    def _statements_of(self, function: Any) -> list[Statement]:
        """The source of a function object, for one that no class body names."""
        code = getattr(function, "__code__", None)
        file = self._files.get(code.co_filename) if code else None
        if not code or not file:
            return []
        return [
            Statement(node, file)
            for node in ast.walk(file.tree)
            if isinstance(node, (*FUNCTIONS, ast.Lambda)) and _first_line(node) == code.co_firstlineno
        ]

    def arguments_digest(self, cls: type, case: str, arguments: tuple[Any, ...]) -> str:
        code: list[Statement] = []
        opaque: list[Any] = []
        text = _describe(arguments, opaque)
        if opaque:
            # An object's repr may hold an address or random data, so follow the code that made it.
            code += [statement for value in opaque for statement in self._statements_of(value)]
            for table in (s for lineage in self._lineage(cls) for s in lineage.members([CASES])):
                code += [Statement(node, table.file) for node in ast.walk(table.node) if _is_case(node, case)]
        return digest([text, self._digest(self._reach(code, cls)) if code else ""])[:8]

    def _definition(self, cls: type, family: str) -> Statement | None:
        found = (statement for code in self._lineage(cls) for statement in code.members([family]))
        return next((statement for statement in found if isinstance(statement.node, FUNCTIONS)), None)

    def source(self, cls: type, family: str, function: Any) -> str:
        definition = self._definition(cls, family)
        if definition:
            node: Any = definition.node
            return textwrap.dedent("\n".join(definition.file.lines[_first_line(node) - 1 : node.end_lineno]))
        try:
            return textwrap.dedent(inspect.getsource(function))
        except (OSError, TypeError):
            return ""


def _first_line(node: Any) -> int:
    return int(min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))))


def _is_case(node: ast.AST, case: str) -> bool:
    first = node.elts[0] if isinstance(node, (ast.Tuple, ast.List)) and node.elts else None
    return isinstance(first, ast.Constant) and first.value == case


def _describe(value: Any, opaque: list[Any]) -> str:
    """Spell out plain data. Anything else is described by its kind, and added to `opaque`."""
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    if value is None or type(value) in (bool, int, float, complex, str, bytes, range):
        return ascii(value)
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(_describe(item, opaque) for item in value) + "]"
    if isinstance(value, (set, frozenset, dict)):
        items = value.items() if isinstance(value, dict) else value
        return "{" + ",".join(sorted(_describe(item, opaque) for item in items)) + "}"
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _describe([getattr(value, field.name, None) for field in dataclasses.fields(value)], opaque)
    if type(value).__module__ == "numpy" and getattr(value, "shape", None) == ():
        return _describe(value.item(), opaque)
    opaque.append(value)
    if callable(value):
        return str(getattr(value, "__name__", type(value).__name__))
    kind = getattr(value, "name", "") if type(value).__name__ == "DType" else getattr(value, "dtype", "")
    return f"{type(value).__name__}({getattr(value, 'shape', '')},{kind})"
