"""Names Python functions alike at every commit, and turns their timings into a profile."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from asv_adapter.formats.function_stats import CodeLocation, Timing, read_function_stats
from asv_adapter.profile.model import Cost, Node, Profile, Subject

LIBRARY_FOLDER = re.compile(r".*/(?:site-packages|dist-packages|lib(?:64)?/python3\.\d+t?)/")
# Their time is that of the function that holds them, as it is for comprehensions from Python 3.12.
ANONYMOUS = re.compile(r"(\.<locals>)?(\.<(genexpr|listcomp|setcomp|dictcomp)>(\.<locals>)?)+$")
BUILT_IN_SPELLINGS = (
    (re.compile(r"<method '(\w+)' of '([\w.]+)' objects>"), r"\2.\1"),
    (re.compile(r"<(?:built-in method|function) (?:builtins\.)?([^ >]+).*>"), r"\1"),
)


@dataclass
class Function:
    """Its module and qualified name identify it, so moved lines and other install folders do not matter."""

    module: str
    """As a path without `.py`, such as `json/encoder`. Empty for a built-in."""
    name: str
    line: int = 0
    calls: int = 0
    own_s: float = 0
    total_s: float = 0
    built_ins: dict[str, Timing] = field(default_factory=dict)
    """The built-in functions that it called."""
    callers_s: dict[str, float] = field(default_factory=dict)
    """Its total time, by the title of the caller."""

    @property
    def title(self) -> str:
        module = self.module.removesuffix("/__init__").replace("/", ".")
        return f"{module}.{self.name}" if module else self.name


def load_functions(path: Path) -> dict[str, Function]:
    """Read a pstats file, by title. The files that it names should still be in place."""
    functions: dict[str, Function] = {}
    module_of = cache(_module)

    @cache
    def function_at(location: CodeLocation) -> Function:
        if location.is_built_in:
            function = Function("", _built_in_name(location.name))
        else:
            function = Function(module_of(location.file), ANONYMOUS.sub("", location.name))
        return functions.setdefault(function.title, function)

    for location, (timing, callers) in read_function_stats(path).items():
        function = function_at(location)
        function.own_s += timing.own_s
        if not ANONYMOUS.search(location.name):
            function.line = location.line
            function.calls += timing.calls
            function.total_s += timing.total_s
        for caller_location, edge in callers.items():
            caller = function_at(caller_location)
            if not ANONYMOUS.search(location.name):
                function.callers_s[caller.title] = function.callers_s.get(caller.title, 0) + edge.total_s
            if location.is_built_in and not caller_location.is_built_in:
                calls, own_s, _ = caller.built_ins.get(function.name, (0, 0, 0))
                caller.built_ins[function.name] = Timing(calls + edge.calls, own_s + edge.own_s, 0)
                function.own_s -= edge.own_s
                function.calls -= edge.calls
    return functions


def _built_in_name(label: str) -> str:
    for spelling, name in BUILT_IN_SPELLINGS:
        if match := spelling.fullmatch(label):
            return match.expand(name)
    return label


def _module(file: str) -> str:
    if file.startswith("<"):
        return re.sub(r"<frozen (.*)>", r"\1", file).replace(".", "/")
    if library := LIBRARY_FOLDER.match(file):
        return file[library.end() :].removesuffix(".py")
    path = Path(file)
    parts = [path.stem]
    for folder in path.parents:
        if not (folder / "__init__.py").exists():
            break
        parts.append(folder.name)
    return "/".join(reversed(parts))


def function_profile(functions: Mapping[str, Function]) -> Profile:
    """Scopes are package, module, function and the built-ins that it called. A node's op is its function."""
    nodes: dict[str, Node] = {}

    def add(name: str, op: str, kind: str, calls: int, seconds: float) -> None:
        micros = round(seconds * 1e6)
        nodes[name] = Node(name, op, (kind,), steps={0: Cost(micros=micros, cpu_micros=micros, runs=calls)})

    for title, function in functions.items():
        if function.module:
            scope = f"{function.module.removesuffix('/__init__')}/{function.name}"
            add(scope, title, "python", function.calls, function.own_s)
            for name, timing in function.built_ins.items():
                add(f"{scope}/{name}", name, "built-in", timing.calls, timing.own_s)
        elif function.calls > 0:
            add(f"<built-in>/{title}", title, "built-in", function.calls, function.own_s)
    return Profile(Subject.FUNCTIONS, nodes, 1)
