"""Edits asv.conf.json in place, so that comments and layout survive. No JSON5 library for Python does."""

import json
import re
from typing import Any

import json5

_TOKEN = re.compile(
    r"""(?P<skip>//[^\n]*|/\*.*?\*/|[\s\ufeff]+)|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[{}\[\]:,]|[^\s{}\[\]:,/]+""",
    re.DOTALL,
)
INDENT = "    "


class ConfigText:
    """The text must be valid JSON5, with an object at the top."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._newline = "\r\n" if "\r\n" in text else "\n"

    def _tokens(self) -> list[re.Match[str]]:
        return [token for token in _TOKEN.finditer(self.text) if not token["skip"]]

    def _find(self, path: tuple[str, ...]) -> list[re.Match[str]] | None:
        """The tokens of the value at a path of keys."""
        tokens = self._tokens()
        for key in path:
            depth, start, found = 0, 1, None
            for index, token in enumerate(tokens):
                depth += (token[0] in "{[") - (token[0] in "}]")
                if (depth == 1 and token[0] == ",") or depth == 0:
                    member, start = tokens[start:index], index + 1
                    if member and key == (
                        json5.loads(member[0][0]) if member[0][0][0] in "\"'" else member[0][0]
                    ):
                        found = member[2:]
            if found is None:
                return None
            tokens = found
        return tokens

    def set(self, path: tuple[str, ...], value: Any) -> None:
        if old := self._find(path):
            self._splice(old[0].start(), old[-1].end(), _dump(value, len(path)))
        elif parent := self._find(path[:-1]):
            self._add_last(parent, f"{json.dumps(path[-1])}: {_dump(value, len(path))}", len(path))
        else:
            self.set(path[:-1], {path[-1]: value})

    def append(self, path: tuple[str, ...], value: Any) -> None:
        if items := self._find(path):
            self._add_last(items, json.dumps(value, ensure_ascii=False), len(path) + 1)
        else:
            self.set(path, [value])

    def _add_last(self, container: list[re.Match[str]], text: str, depth: int) -> None:
        last, closing = container[-2], container[-1]
        # After any comments at the end, so that they stay with what they describe.
        before = self.text[: closing.start()].rstrip()
        self._splice(len(before), closing.start(), f"\n{INDENT * depth}{text}\n{INDENT * (depth - 1)}")
        if last[0] not in "{[,":
            self._splice(last.end(), last.end(), ",")

    def _splice(self, start: int, end: int, text: str) -> None:
        self.text = self.text[:start] + text.replace("\n", self._newline) + self.text[end:]


def _dump(value: Any, depth: int) -> str:
    short = json.dumps(value, ensure_ascii=False)
    if len(short) <= 60:
        return short
    return json.dumps(value, indent=INDENT, ensure_ascii=False).replace("\n", "\n" + INDENT * depth)
