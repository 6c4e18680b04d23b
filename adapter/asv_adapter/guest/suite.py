"""A suite of Benchmark classes: which methods it has, and how one is called."""

from __future__ import annotations

import inspect
import os
import sys
from typing import TYPE_CHECKING, Any, NoReturn

from .handover import OURS, TENSORFLOW, Handover

if TYPE_CHECKING:
    from .worker import Message, Worker


def load(worker: Worker) -> NoReturn:
    spec = worker.spec
    if spec["path"]:
        sys.path.insert(0, os.path.dirname(spec["path"]))
    elif not spec["guard"]:
        sys.path.append(spec["checkout"])
    handover = Handover(worker.report, lambda: worker.serve(BenchmarkSuite(spec)))
    handover.run(spec["path"], spec["module"], spec["args"])


class BenchmarkSuite:
    def __init__(self, spec: Message) -> None:
        self._spec = spec
        self._classes: dict[str, type] = {}
        registered: list[type] = [
            cls
            for name in (TENSORFLOW, OURS)
            for cls in getattr(sys.modules.get(name), "GLOBAL_BENCHMARK_REGISTRY", ())
        ]
        # A name may be registered twice: by a redefinition, or when a sibling imports the suite again.
        for cls in sorted(
            registered, key=lambda cls: (cls.__module__ == "__main__", bool(_variable_of(cls)))
        ):
            self._classes[f"{self._module_name(cls)}.{_variable_of(cls) or cls.__name__}"] = cls

    def _module_name(self, cls: type) -> str:
        file = getattr(sys.modules.get(cls.__module__), "__file__", None)
        if file and os.path.realpath(file) == os.path.realpath(str(sys.modules["__main__"].__file__)):
            return str(self._spec["name"])
        if file and self._is_sibling(cls.__module__, file):
            return ".".join([*self._spec["name"].split(".")[:-1], cls.__module__])
        return cls.__module__

    def _is_sibling(self, module: str, file: str) -> bool:
        if not self._spec["path"]:
            return False
        stem = os.path.join(os.path.dirname(self._spec["path"]), *module.split("."))
        return file in (stem + ".py", os.path.join(stem, "__init__.py"))

    def _own_files(self) -> list[str]:
        files = [str(sys.modules["__main__"].__file__)]
        if self._spec["helpers"]:
            for name, module in list(sys.modules.items()):
                # Not getattr: that would wake TensorFlow's lazy modules.
                file = inspect.getattr_static(module, "__file__", None)
                if isinstance(file, str) and file not in files and self._is_sibling(name, file):
                    files.append(file)
        return files

    def describe(self) -> Message:
        from .syntax import QUOTE
        from .versions import SuiteCode

        files = self._own_files()
        code = SuiteCode(files)
        methods = []
        words: dict[str, list[str]] = {}
        for owner, cls in sorted(self._classes.items()):
            for name in dir(cls):
                if name.startswith("benchmark") and callable(getattr(cls, name)):
                    family, case, arguments = _case_of(cls, name)
                    if f"{owner}.{family}" not in words:
                        words[f"{owner}.{family}"] = sorted(code.words(cls, family))
                    if case:
                        words[f"{owner}.{name}"] = [
                            f"{QUOTE}{value}" for value in arguments if isinstance(value, (str, os.PathLike))
                        ]
                    methods.append(
                        {
                            "id": f"{owner}.{name}",
                            "owner": owner,
                            "family": family,
                            "case": case,
                            "version": code.version(cls, family),
                            "arguments": code.arguments_digest(cls, case, arguments) if case else "",
                            "source": code.source(cls, family, getattr(cls, name)),
                        }
                    )
        return {"methods": methods, "files": files, "words": words}

    def execute(self, request: Message) -> None:
        cls = self._classes[request["owner"]]
        method = getattr(self._construct(cls), request["id"][len(request["owner"]) + 1 :])
        if request["profile"]:
            from .profiling import run_profiled

            run_profiled(method, request["profile"])
        else:
            method()

    def _construct(self, cls: type) -> Any:
        # A suite's classes share one setting, so each takes the arguments that it knows.
        signature = inspect.signature(cls.__init__)  # type: ignore[misc]
        takes_any = cls.__init__ is not object.__init__ and any(  # type: ignore[misc]
            parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values()
        )
        given = self._spec["constructor"]
        arguments = {name: given[name] for name in given if takes_any or name in signature.parameters}
        try:
            signature.bind(None, **arguments)
        except TypeError as error:
            remedy = 'Give the suite a "constructor": {"NAME": VALUE} in asv.conf.json.'
            raise TypeError(f"Cannot construct {cls.__name__}: {error}. {remedy}") from None
        return cls(**arguments)


def _variable_of(cls: type) -> str | None:
    """The name under which its module holds the class. Classes from one factory differ only in that."""
    variables: dict[str, Any] = getattr(sys.modules.get(cls.__module__), "__dict__", {})
    if variables.get(cls.__name__) is cls:
        return str(cls.__name__)
    return next((str(name) for name, value in variables.items() if value is cls), None)


def _case_of(cls: type, name: str) -> tuple[str, str, tuple[Any, ...]]:
    """Split `method__case`. Either half may hold `__` itself, so the split must fit the other cases too."""
    members: Any = next((vars(base) for base in cls.__mro__ if name in vars(base)), {})
    cases: Any = members.get("_benchmark_parameters", ()) if "__" in name else ()
    for case, *arguments in cases:
        family = name.removesuffix(f"__{case}")
        if family != name and all(f"{family}__{other[0]}" in members for other in (cases[0], cases[-1])):
            return family, case, tuple(arguments)
    return name, "", ()
