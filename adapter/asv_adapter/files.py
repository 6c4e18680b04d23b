"""Files that a kill, a full disk or a git merge must not spoil."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from asv_adapter.errors import UserError

_CONFLICT = re.compile(
    rb"^<{7}[^\n]*\n(.*?)(?:^\|{7}[^\n]*\n.*?)?^={7}\r?\n(.*?)^>{7}[^\n]*\n?", re.MULTILINE | re.DOTALL
)


def write_atomically(contents: Mapping[Path, bytes | Iterable[bytes]]) -> None:
    """Replace each file, in order. None is replaced until all are written in full."""
    drafts = {path: path.with_name(f".{path.name[:100]}.{os.getpid()}.tmp") for path in contents}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            content = contents[path]
            with draft.open("wb") as file:
                file.writelines([content] if isinstance(content, bytes) else content)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise cannot_write(path, error) from error
    finally:
        for draft in drafts.values():
            if os.path.lexists(draft):
                draft.unlink()


def cannot_write(path: Path, error: OSError) -> UserError:
    return UserError(
        f"Cannot write {path}: {error.strerror}. What was there is intact. "
        "Check the path, its permissions and the free space, then run the command again."
    )


def check_machine_name(name: str) -> str:
    if not name.strip(".") or re.search(r'[<>:"/\\|?*\x00-\x1f]', name):
        raise UserError(f"The machine name {name!r} cannot name a folder. Use letters, digits, - and _.")
    return name


def conflict_sides(content: bytes) -> list[bytes]:
    """The file as each side of a git merge had it, if the merge left its markers in. Otherwise itself."""
    if not (content.startswith(b"<<<<<<<") or b"\n<<<<<<<" in content):
        return [content]
    return [_CONFLICT.sub(lambda hunk: hunk[side], content) for side in (1, 2)]  # noqa: B023
