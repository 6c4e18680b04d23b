"""The build commands and suites that `init` writes for a CMake project or for given binaries."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from asv_adapter.builds.layout import INCREMENTAL_FOLDER
from asv_adapter.builds.pyproject import is_python_package

_TREE = f"{{env_dir}}/{INCREMENTAL_FOLDER}"
_STAGE = f"{_TREE}/stage"
_BUILT = "{build_cache_dir}/files"
_OTHERS_CODE = {"third_party", "thirdparty", "3rdparty", "extern", "external", "vendor", "node_modules"}
_COMMENT_OR_STRING = re.compile(r'#\[\[.*?\]\]|#[^\n]*|("(?:[^"\\]|\\.)*")', re.DOTALL)
_CALL = re.compile(r"^[ \t]*(\w+)[ \t]*\(([^)]*)", re.MULTILINE)
_LIBRARY = re.compile(r"(\w+::)?g?benchmark(_main)?", re.IGNORECASE)
_SWITCH = re.compile(r"(?!.*(SYSTEM|EXTERNAL|USE_|NO_|DISABLE|SKIP))\w*BENCH(MARK(S|ING)?)?", re.IGNORECASE)
_TARGET = re.compile(r"[\w.+-]+")


class NativeConfig(NamedTuple):
    """What `init` adds to asv.conf.json for compiled benchmarks."""

    keys: dict[str, Any]
    """Top-level keys of asv.conf.json. Empty where there is nothing to build, or no known way."""
    suites: list[dict[str, str]]


def commands_for(repo_root: Path, binaries: Sequence[str] = ()) -> NativeConfig:
    """With no binaries, the CMake targets that use Google Benchmark. Reads files, and runs nothing."""
    scripts = [binary for binary in binaries if _is_script(repo_root / binary)]
    compiled = [binary for binary in binaries if binary not in scripts]
    targets = [Path(binary).name for binary in compiled]
    build: list[str] = []
    if (repo_root / "CMakeLists.txt").is_file():
        calls = list(_calls(repo_root))
        if not binaries:
            targets = _benchmark_targets(calls)
        switches = {words[0] for _, name, words in calls if name == "option" and _SWITCH.fullmatch(words[0])}
        build = _cmake(targets, sorted(switches))
    elif (repo_root / "Makefile").is_file() and not any(path.startswith(("/", "{")) for path in compiled):
        paths = _quoted([os.path.normpath(path) for path in compiled])
        build = [f"make {paths}", f"mkdir -p {_BUILT}/bin", f"cp {paths} {_BUILT}/bin"]
    if not (build and targets):
        return NativeConfig({}, [{"binary": binary} for binary in binaries])
    install = [f"cp -R {_BUILT}/. {{env_dir}}"]
    if is_python_package(repo_root):
        build.append("python -m pip wheel --no-deps -w {build_cache_dir} {build_dir}")
        install.append("in-dir={env_dir} python -m pip install {wheel_file}")
    keys = {"build_command": build, "install_command": install, "uninstall_command": []}
    return NativeConfig(keys, [{"binary": b} for b in [*(f"{{env_dir}}/bin/{t}" for t in targets), *scripts]])


def _cmake(targets: Sequence[str], switches: Sequence[str]) -> list[str]:
    settings = [
        "-DCMAKE_BUILD_TYPE=Release",
        # These outrank the output folders that projects set, and keep libraries beside their binaries.
        f"-DCMAKE_RUNTIME_OUTPUT_DIRECTORY_RELEASE={_STAGE}/bin",
        f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY_RELEASE={_STAGE}/lib",
        "-DCMAKE_BUILD_RPATH_USE_ORIGIN=ON",
        *(f"-D{switch}=ON" for switch in switches),
    ]
    return [
        # Object files stay. The cache goes, or an option would keep the default of an earlier commit.
        f"cmake -E rm -rf {_TREE}/CMakeCache.txt {_STAGE}",
        f"cmake -S {{build_dir}} -B {_TREE} {' '.join(settings)}",
        f"cmake --build {_TREE} --config Release --target {_quoted(targets)}",
        f"cp -R {_STAGE} {_BUILT}",
    ]


def _quoted(words: Sequence[str]) -> str:
    """asv splits a command as a shell does, and then formats each word."""
    return shlex.join(words).replace("{", "{{").replace("}", "}}")


def _is_script(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(2) == b"#!"


def _calls(repo_root: Path) -> Iterator[tuple[Path, str, list[str]]]:
    """The folder, command and arguments of each call in the project's own CMakeLists.txt files."""
    projects: dict[Path, str] = {}
    for top, folders, files in os.walk(repo_root):
        folder = Path(top)
        folders[:] = sorted(name for name in folders if not _is_foreign(folder / name))
        projects[folder] = projects.get(folder.parent, "")
        if "CMakeLists.txt" in files:
            text = (folder / "CMakeLists.txt").read_text(encoding="utf-8-sig", errors="replace")
            for name, arguments in _CALL.findall(_COMMENT_OR_STRING.sub(r"\1", text)):
                words = arguments.replace("${PROJECT_NAME}", projects[folder]).replace('"', " ").split()
                if words:
                    yield folder, name.lower(), words
                    if name.lower() == "project":
                        projects[folder] = words[0]


def _is_foreign(folder: Path) -> bool:
    marks = (".git", "CMakeCache.txt", "pyvenv.cfg", "include/benchmark/benchmark.h")
    by_name = folder.name.startswith(".") or folder.name.lower() in _OTHERS_CODE
    return by_name or any(os.path.exists(folder / mark) for mark in marks)


def _benchmark_targets(calls: Sequence[tuple[Path, str, list[str]]]) -> list[str]:
    using = {
        target
        for folder, name, (target, *rest) in calls
        if (name == "target_link_libraries" and any(map(_LIBRARY.fullmatch, rest)))
        or (name in ("add_executable", "target_sources") and any(_includes_library(folder / w) for w in rest))
    }
    programs = {words[0] for _, name, words in calls if name == "add_executable"}
    return sorted(filter(_TARGET.fullmatch, using & programs))


def _includes_library(source: Path) -> bool:
    return os.path.isfile(source) and b"benchmark/benchmark.h" in source.read_bytes()
