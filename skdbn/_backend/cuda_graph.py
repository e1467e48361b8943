"""Replay of a step as a CUDA graph: one launch in place of hundreds."""

import gc
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import count

import torch

_GRAPHS_PER_RELEASE = 16
_one_at_a_time, _graph_numbers = threading.Lock(), count(1)


@cache
def _capture_stream(device: torch.device, branch: int = 0) -> torch.cuda.Stream:
    # Shared by all graphs, since cuBLAS keeps a workspace for every stream that it meets.
    return torch.cuda.Stream(device)


@contextmanager
def _recording(device: torch.device) -> Iterator[torch.cuda.Stream]:
    """Lend the shared stream to one thread, during which no old graph may be destroyed."""
    with _one_at_a_time, torch.cuda.device(device):
        # Only this frees the pools of dead graphs, but it takes 50 ms.
        if next(_graph_numbers) % _GRAPHS_PER_RELEASE == 0:
            torch.cuda.empty_cache()
        collects = gc.isenabled()
        gc.disable()
        try:
            yield _capture_stream(device)
        finally:
            if collects:
                gc.enable()


def record_branches(device: torch.device, parts: Sequence[Callable[[], None]]) -> None:
    """Record independent parts of a step so that the graph runs them side by side."""
    trunk = torch.cuda.current_stream(device)
    branches = [_capture_stream(device, number) for number in range(1, len(parts))]
    for branch, part in zip(branches, parts[1:], strict=True):
        branch.wait_stream(trunk)
        with torch.cuda.stream(branch):
            part()
    parts[0]()
    for branch in branches:
        trunk.wait_stream(branch)


class GraphReplay:
    """Call `step` once, record it on the second call, and replay it from then on.

    Each combination of argument shapes has its own graph. The first call is an
    ordinary one, so that buffers and kernels exist before anything is recorded.
    """

    def __init__(self, step: Callable[..., None], generator: torch.Generator) -> None:
        self._step = step
        self._generator = generator
        self._met: set[tuple] = set()
        self._graphs: dict[tuple, tuple[torch.cuda.CUDAGraph, list[torch.Tensor]]] = {}

    def __call__(self, *arguments: torch.Tensor) -> None:
        shapes = tuple(argument.shape for argument in arguments)
        if shapes not in self._met:
            self._met.add(shapes)
            self._step(*arguments)
            return
        if shapes not in self._graphs:
            slots = [torch.empty_like(argument) for argument in arguments]
            self._graphs[shapes] = self._record(slots), slots
        graph, slots = self._graphs[shapes]
        for slot, argument in zip(slots, arguments, strict=True):
            slot.copy_(argument)
        graph.replay()

    def _record(self, slots: list[torch.Tensor]) -> torch.cuda.CUDAGraph:
        with _recording(self._generator.device) as side:
            graph = torch.cuda.CUDAGraph()
            graph.register_generator_state(self._generator)  # fresh numbers on each replay
            main = torch.cuda.current_stream()
            # Starting a capture writes the seed, into memory that queued work may still use.
            side.wait_stream(main)
            with torch.cuda.stream(side):
                graph.capture_begin(capture_error_mode="thread_local")
                try:
                    self._step(*slots)
                finally:
                    graph.capture_end()
            main.wait_stream(side)
        return graph
