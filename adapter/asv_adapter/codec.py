"""Records to and from bytes: JSON for what is stored, and MessagePack for what is only cached."""

import json
from functools import cache
from typing import Any

import msgspec

DAMAGE = (ValueError, KeyError, TypeError, IndexError, AttributeError, RecursionError, ArithmeticError)
"""What reading a damaged file raises."""

_packer = msgspec.msgpack.Encoder(enc_hook=dict)


def json_line(value: object) -> bytes:
    """Not msgspec's encoder, which writes NaN and the infinities as null. A lone surrogate becomes `?`."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=dict)
    return text.encode(errors="replace") + b"\n"


def from_json(data: bytes, kind: Any) -> Any:
    try:
        return _json_decoder(kind).decode(data)
    except msgspec.DecodeError:
        return msgspec.convert(json.loads(json_line(json.loads(data))), kind)  # As above.


def pack(value: object) -> bytes:
    try:
        return _packer.encode(value)
    except UnicodeEncodeError:
        return _packer.encode(
            _without_surrogates(msgspec.to_builtins(value, enc_hook=dict, builtin_types=[bytes]))
        )


def unpack(data: bytes, kind: Any) -> Any:
    return _unpacker(kind).decode(data)


def _without_surrogates(value: Any) -> Any:
    if isinstance(value, dict):
        return dict(map(_without_surrogates, value.items()))
    if isinstance(value, list | tuple):
        return list(map(_without_surrogates, value))
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


_json_decoder = cache(msgspec.json.Decoder)
_unpacker = cache(msgspec.msgpack.Decoder)
