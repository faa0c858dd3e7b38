"""Clocks and operation counts for the measurements."""

import itertools
import time
from unittest import mock

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from inspector.editing.methods.locate_edit import optimiser
from inspector.models.runtime import kernels


def timed(call):
    start = time.perf_counter()
    result = call()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start, result


def gigaflop(call):
    def product(x_shape, weight_shape, *_, **__):
        return 2 * int(np.prod(x_shape)) * weight_shape[0]

    onednn = {torch.ops.mkldnn._linear_pointwise: product} if kernels.onednn_is_faster() else {}
    unrecorded = mock.patch.object(optimiser, "repeatedly", lambda compute, *_: (compute() for _ in itertools.count()))
    with unrecorded, FlopCounterMode(display=False, custom_mapping=onednn) as counter:  # it cannot see a replay
        call()
    return counter.get_total_flops() / 1e9


def peak_rate(device):
    """GFLOP/s of one large product, by the fastest kernel."""
    x = torch.randn(2048, 2048, device=device)
    return 2 * 2048**3 / 1e9 / min(timed(lambda: kernels.linear(x, x))[0] for _ in range(60))
