"""Replaying a repeated computation on CUDA, where launching many small kernels from Python costs more than they do."""

from collections.abc import Callable, Iterator

import torch


def repeatedly[T](compute: Callable[[], T], device: torch.device, can_replay: bool) -> Iterator[T]:
    """Yield `compute()` again and again. Each result is valid until the next is asked for.

    `compute` must read its changing inputs from tensors that change in place, and must not touch the host.
    """
    if device.type != "cuda" or not can_replay:
        while True:
            yield compute()
    main = torch.cuda.current_stream(device)
    side = torch.cuda.Stream(device)
    side.wait_stream(main)
    with torch.cuda.stream(side):  # the first run sets up what may not be set up while recording
        result = compute()
    main.wait_stream(side)
    yield result

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(side):
        graph.capture_begin(capture_error_mode="thread_local")
        try:
            result = compute()
        finally:
            graph.capture_end()
    while True:
        with torch.cuda.device(device):
            graph.replay()
        yield result
