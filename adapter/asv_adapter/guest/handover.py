"""Runs a suite as `__main__` up to the point where it would run tests or benchmarks."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType
from typing import Any, NoReturn

from . import imports
from .api.entries import make_entry

TENSORFLOW = "tensorflow.python.platform.benchmark"
OURS = "asv_adapter.guest.api.benchmark"


class Handover:
    """Our own benchmark API finds this object as `sys.modules["_asv_adapter_worker"]`."""

    def __init__(self, report: Callable[[dict[str, Any]], None], serve: Callable[[], NoReturn]) -> None:
        self.report = report
        self._serve = serve
        self._serving = False
        self._code: CodeType | None = None

    def run(self, path: str | None, module: str | None, args: list[str]) -> NoReturn:
        sys.modules["_asv_adapter_worker"] = self  # type: ignore[assignment]
        imports.patch_when_imported(
            {
                TENSORFLOW: self._patch_tensorflow,
                OURS: self._patch_construction,
                # absltest ends up here too, which covers a main() that rejects the benchmark flags.
                "unittest.main": lambda main: self._replace(main.TestProgram, "__init__"),
                "pytest": lambda pytest: self._replace(pytest, "main"),
            }
        )
        main, self._code = _main_module(path, module)
        sys.argv[:] = [str(main.__file__), *args]
        sys.modules["__main__"] = main
        try:
            exec(self._code, vars(main))
        except SystemExit as error:
            if error.code or not self._in_main_block(error.__traceback__.tb_next):  # type: ignore[union-attr]
                raise
        self.hand_over()

    def hand_over(self, argv: list[str] | None = None) -> NoReturn:
        if self._serving:
            raise RuntimeError("A benchmark called main()")
        self._serving = True
        flags = sys.modules.get("absl.flags")
        if flags and not flags.FLAGS.is_parsed():
            from absl import app

            app.run(lambda _: self._serve(), argv=argv or sys.argv)
        self._serve()

    def _replace(self, owner: object, name: str) -> None:
        setattr(owner, name, lambda *args, **kwargs: self.hand_over())

    def _patch_tensorflow(self, benchmark: Any) -> None:
        benchmark._global_report_benchmark = lambda *args, **kwargs: self.report(make_entry(*args, **kwargs))
        benchmark.benchmarks_main = lambda true_main, argv=None: self.hand_over(argv)
        self._patch_construction(benchmark)

    def _patch_construction(self, benchmark: Any) -> None:
        """Some `__main__` blocks construct a class and call its methods themselves."""

        def construct(cls: type, *args: Any, **kwargs: Any) -> Any:
            if not self._serving and any(name.startswith("benchmark") for name in dir(cls)):
                frame = sys._getframe()
                while frame.f_back and frame.f_code is not self._code:
                    frame = frame.f_back
                if frame.f_code is self._code and _is_under_main_guard(
                    frame.f_code.co_filename, frame.f_lineno
                ):
                    self.hand_over()
            return type.__call__(cls, *args, **kwargs)

        benchmark._BenchmarkRegistrar.__call__ = construct

    def _in_main_block(self, trace: Any) -> bool:
        return _is_under_main_guard(trace.tb_frame.f_code.co_filename, trace.tb_lineno)


def _is_under_main_guard(path: str, line: int) -> bool:
    import ast

    with open(path, "rb") as file:
        statements = ast.parse(file.read()).body
    guards = [
        node for node in statements if isinstance(node, ast.If) and "__name__" in ast.unparse(node.test)
    ]
    return any(guard.lineno <= line <= (guard.end_lineno or 0) for guard in guards)


def _main_module(path: str | None, module: str | None) -> tuple[ModuleType, CodeType]:
    # Not runpy: it takes `__main__` away again when the file ends without handing over.
    main = ModuleType("__main__")
    if path:
        loader = SourceFileLoader("__main__", path)
        main.__file__, main.__loader__ = path, loader
        return main, loader.source_to_code(loader.get_data(path), path)
    spec: Any = importlib.util.find_spec(str(module))
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"No module named {module!r} is installed at this commit")
    main.__file__, main.__spec__, main.__package__, main.__loader__ = (
        spec.origin,
        spec,
        spec.parent,
        spec.loader,
    )
    return main, spec.loader.get_code(module)
