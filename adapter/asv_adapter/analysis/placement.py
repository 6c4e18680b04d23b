"""Gives each method a host, for a sweep on several at once."""

from collections.abc import Mapping, Sequence


def place(costs: Mapping[str, float], hosts: Sequence[str], earlier: Mapping[str, str]) -> dict[str, str]:
    """A method stays on its earlier host while that is there. The others even out the load.

    Each host takes a stretch of `costs` in its order, so a suite is imported on few hosts.
    """
    placed = {method: earlier[method] for method in costs if earlier.get(method) in hosts}
    loads = dict.fromkeys(hosts, 0.0)
    for method, host in placed.items():
        loads[host] += costs[method]
    free = [method for method in reversed(list(costs)) if method not in placed]
    left = sum(costs[method] for method in free)
    waiting = sorted(hosts, key=lambda host: (-loads[host], host))
    for index, host in enumerate(waiting):
        # Worked out anew for each host, so that rounding does not pile up on the last one.
        level = (left + sum(loads[other] for other in waiting[index:])) / (len(waiting) - index)
        while free and (host == waiting[-1] or loads[host] + costs[free[-1]] / 2 <= level):
            method = free.pop()
            placed[method] = host
            loads[host] += costs[method]
            left -= costs[method]
    return placed
