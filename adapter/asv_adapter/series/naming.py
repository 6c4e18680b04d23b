"""asv's identifiers for our series: safe in its file names, URLs and command lines."""

import re
from functools import lru_cache

from asv_adapter.records import Kind, Method, digest

MODULE = "translated"
# Three parts must fit in a file name of 255 bytes.
MAX_PART = 70
_WORDS = re.compile(r"[A-Za-z0-9]+(_[A-Za-z0-9]+)*")


def _identifier(parts: list[str], separator: str) -> str:
    """Join the parts. A digest keeps two names apart wherever that would lose something."""
    text = separator.join(parts)
    if (
        all(map(_WORDS.fullmatch, parts))
        and len(text) <= MAX_PART
        and (separator != "_" or "_" not in parts[0])
    ):
        return text
    readable = re.sub(r"[^A-Za-z0-9]+", "_", text)[-MAX_PART:].strip("_")
    return f"{readable or 'x'}___{digest(*parts, length=8)}"


def family_title(method: Method) -> str:
    """`Class.method`, without its case."""
    return (
        f"{method.owner.rpartition('.')[2]}.{method.family}" if method.kind is Kind.PYTHON else method.family
    )


def benchmark_name(method: Method, prefix: str, suffix: str) -> str:
    """Such as `translated.perf__parse.time_Parse_benchmark_ints`, which `-b Parse.benchmark_ints` finds."""
    return _benchmark_name(method.kind, method.owner, method.family, prefix, suffix)


@lru_cache(maxsize=4096)
def _benchmark_name(kind: Kind, owner: str, family: str, prefix: str, suffix: str) -> str:
    if kind is Kind.PYTHON:
        module, _, cls = owner.rpartition(".")
        group, function = _identifier(module.split("."), "__"), _identifier([cls, family], "_")
    else:
        group, function = _identifier([owner], "__"), _identifier([family], "__")
    quantity = f"__{_identifier(suffix.split(':'), '__')}" if suffix else ""
    return f"{MODULE}.{group}.{prefix}_{function}{quantity}"


def stem_of(benchmark: str) -> str:
    """The part of a benchmark's name that no move, unit or direction changes, and then its quantity."""
    return benchmark.rpartition(".")[2].partition("_")[2]


def label(series_name: str) -> str:
    """The series as a value of asv's `params`. asv shows what stands between the quotes, as text."""
    if series_name.isprintable():
        return f"'{series_name}'"
    return f"'{ascii(series_name)[1:-1]} ({digest(series_name, length=6)})'"


def inert(text: str) -> str:
    """Text that reads the same whether asv's site inserts it as text or as HTML; it does both.

    An invisible word joiner keeps `<` from opening a tag, and `&` from opening an entity.
    """
    encodable = text.encode(errors="backslashreplace").decode()
    return re.sub(r"([<&])(?=[A-Za-z/!?#])", "\\1\u2060", encodable)
