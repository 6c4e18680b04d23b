"""A profile: named nodes and what each cost. TensorFlow traces and function profiles both become one."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple


class Cost(NamedTuple):
    """The first nine fields have the names of tfprof's columns."""

    params: int = 0
    float_ops: int = 0
    bytes: int = 0
    peak_bytes: int = 0
    residual_bytes: int = 0
    output_bytes: int = 0
    micros: int = 0
    accelerator_micros: int = 0
    cpu_micros: int = 0
    runs: int = 0
    defined: int = 0


FREE = Cost()


def total_of(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(sum, zip(*costs, strict=True)))


@dataclass(slots=True)
class Node:
    name: str
    op: str
    extra_types: tuple[str, ...] = ()
    device: str = ""
    shape: tuple[int, ...] = ()
    input_shapes: tuple[tuple[int, ...], ...] = ()
    float_ops_per_run: int = 0
    fused_kernel: str = ""
    """The kernel that ran in this node's name, where it also did the work of other nodes."""
    steps: dict[int, Cost] = field(default_factory=dict)
    """What was measured, for the steps that mention the node."""

    @property
    def types(self) -> set[str]:
        return {self.op, self.device, self.fused_kernel, *self.extra_types} - {""}

    def cost(self, step: int) -> Cost:
        """The cost in one step or, for -1, the floor of the mean over the steps that mention the node."""
        if step >= 0 or len(self.steps) < 2:
            measured = self.steps.get(step if step >= 0 else min(self.steps, default=0), FREE)
        else:
            measured = Cost(*(value // len(self.steps) for value in total_of(self.steps.values())))
        params = math.prod(self.shape) if self.shape and min(self.shape) >= 0 else 0
        float_ops = self.float_ops_per_run * (measured.runs if self.steps else 1)
        return Cost._make((params, float_ops, *measured[2:-1], 1))


class Subject(StrEnum):
    OPS = "ops"
    FUNCTIONS = "functions"


class Profile(NamedTuple):
    subject: Subject
    nodes: dict[str, Node]
    step_count: int
    notes: tuple[str, ...] = ()
    """What a reader must know so as not to misread the numbers."""
