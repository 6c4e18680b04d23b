"""What one profiled execution of a method left in its folder."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from asv_adapter.guest import tracing
from asv_adapter.guest.profiling import FUNCTIONS_FILE
from asv_adapter.profile.functions import Function, function_profile, load_functions
from asv_adapter.profile.graphs import load_trace, side_by_side
from asv_adapter.profile.model import Profile
from asv_adapter.profile.ranking import Ranking, rank_functions, rank_ops


class Call(NamedTuple):
    """One call of `run_op_benchmark`."""

    entry_name: str
    label: str
    """The entry's name without its class, numbered where it repeats."""
    trace: Profile


class Recording(NamedTuple):
    functions: dict[str, Function]
    calls: Sequence[Call] = ()

    def behind(self, series_name: str) -> "Recording":
        """Keep the traces that gave the series. With none left, its cause is sought in Python."""
        exact = [call for call in self.calls if call.entry_name == series_name]
        suffixed = [call for call in self.calls if series_name.startswith(f"{call.entry_name} ")]
        return self._replace(calls=exact or suffixed)

    def profile(self, labelled: bool = False) -> Profile:
        if not self.calls:
            return function_profile(self.functions)
        if labelled or len(self.calls) > 1:
            return side_by_side({call.label: call.trace for call in self.calls})
        return self.calls[0].trace


def read_recording(folder: Path) -> Recording:
    calls, seen = [], Counter[str]()
    for trace in sorted(folder.glob(f"{tracing.TRACE_PREFIX}*")):
        name = (trace / tracing.NAME_FILE).read_text(encoding="utf-8")
        seen[name] += 1
        label = name.partition(".")[2] + (f"#{seen[name]}" if seen[name] > 1 else "")
        steps = sorted(trace.glob(f"{tracing.STEP_PREFIX}*"))
        op_log = next(trace.glob(tracing.OP_LOG_FILE), None)
        calls.append(Call(name, label, load_trace(trace / tracing.GRAPH_FILE, steps, op_log)))
    return Recording(load_functions(folder / FUNCTIONS_FILE), calls)


def rank(old: Sequence[Recording], new: Sequence[Recording], files: Collection[str], by_op: bool) -> Ranking:
    """Ops where both sides have traces, and functions otherwise."""
    if all(recording.calls for recording in (*old, *new)):
        labelled = any(len(recording.calls) > 1 for recording in (*old, *new))
        before, after = ([recording.profile(labelled) for recording in side] for side in (old, new))
        return rank_ops(before, after, by_op)
    return rank_functions([run.functions for run in old], [run.functions for run in new], files)
