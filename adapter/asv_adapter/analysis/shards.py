"""Shares methods out among jobs that cannot talk to each other."""

import hashlib
from collections.abc import Iterable


def shard_of(method_ids: Iterable[str], count: int) -> dict[str, int]:
    """Give each method a shard in `range(count)`, from its own id and the count alone.

    Each shard draws a lot for the method, and the highest wins (rendezvous hashing). So shares are
    as even as independent draws can be, and a further shard only takes methods, swapping none.
    """
    return {method: max(range(count), key=lambda shard: _lot(method, shard)) for method in method_ids}


def _lot(method: str, shard: int) -> bytes:
    return hashlib.sha256(f"{shard}:{method}".encode(errors="surrogatepass")).digest()
