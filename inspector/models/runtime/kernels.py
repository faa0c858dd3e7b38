"""The one place that chooses how matrix products are computed.

On some CPUs (AMD above all) torch's default fp32 product runs at a third of the speed of oneDNN's, which is also
inside torch. Both are full fp32. The faster one is found by timing them once per process.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, cast

import psutil
import torch
from accelerate.utils import has_offloaded_params
from torch import Tensor, nn
from torch.nn import functional
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from inspector.models.hooks import changed_output
from inspector.models.runtime import offload

# On a copy of the weights in its own layout, oneDNN is a tenth faster again, and twice as fast on a few tokens.
PREPACK_SHARE = 1 / 12  # of the computer's memory, for such copies; not of what is free, so that runs round alike
MIN_PREPACK_BUDGET = 600e6  # bytes, which hold gpt2
MAX_PREPACKED_MODEL = 2e9  # bytes; a larger one is not held twice


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None, gelu: bool = False) -> Tensor:
    activation, variant = ("gelu", "tanh") if gelu else ("none", "")
    product: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, activation, [], variant)
    return product


class _OneDnnLinear(torch.autograd.Function):
    """oneDNN's product with a gradient for its input, which torch does not provide."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, prepacked: Tensor, bias: Tensor | None) -> Tensor:
        ctx.weight = weight
        return _onednn(x, prepacked, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return _onednn(gradient, ctx.weight.T, None), None, None, None


class _OffloadedLinear(torch.autograd.Function):
    """Fetches the weights again for the gradient. Autograd would keep them, and so the whole model, in memory."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, projection: "_Projection") -> Tensor:
        ctx.projection = projection
        return linear(x, as_matrix(projection, projection.weight), projection.bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return linear(gradient, as_matrix(ctx.projection, offload.fetched(ctx.projection, "weight")).T), None


def _best_seconds(kernel: Callable[[Tensor, Tensor, None], Tensor]) -> float:
    x, weight = torch.ones(256, 768), torch.ones(1536, 768)
    times = []
    for _ in range(8):
        start = time.perf_counter()
        kernel(x, weight, None)
        times.append(time.perf_counter() - start)
    return min(times)


@cache
def onednn_is_faster() -> bool:
    try:
        onednn = _best_seconds(_onednn)
    except (AttributeError, RuntimeError):  # this build of torch has no oneDNN
        return False
    # The margin keeps a near tie from changing the rounding from one run to the next.
    return 1.15 * onednn < _best_seconds(functional.linear)


def _suits_onednn(x: Tensor, weight: Tensor) -> bool:
    return x.is_cpu and x.dtype == torch.float32 and x.numel() > 0 and not weight.requires_grad and onednn_is_faster()


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias`, with `weight` as [out, in], where no gradient is needed."""
    return _onednn(x, weight, bias) if _suits_onednn(x, weight) else functional.linear(x, weight, bias)


def as_matrix(projection: nn.Module, weight: Tensor) -> Tensor:
    """View one of a projection's weights as [out, in]. GPT-2's Conv1D stores [in, out]."""
    return weight.T if isinstance(projection, Conv1D) else weight


class _Projection(nn.Module):
    weight: Any
    bias: Any
    prepack = False
    gelu = False  # whether the activation that follows is computed here too

    def forward(self, x: Tensor, weight: Tensor | None = None) -> Tensor:
        """Project `x`, with other weights than the module's own if they are given."""
        weight = self.weight if weight is None else weight
        matrix = as_matrix(self, weight)
        if x.requires_grad and has_offloaded_params(self):
            product = _OffloadedLinear.apply(x, self)
        elif not _suits_onednn(x, weight):
            product = functional.linear(x, matrix, self.bias)
        elif x.requires_grad:
            product = _OneDnnLinear.apply(x, matrix, self._prepacked(weight), self.bias)
        else:
            return _onednn(x, self._prepacked(weight), self.bias, self.gelu)
        return functional.gelu(product, approximate="tanh") if self.gelu else product

    def _prepacked(self, weight: Tensor) -> Tensor:
        matrix = as_matrix(self, weight)
        if not self.prepack:
            return matrix
        # Kept on the tensor, so that swapping weights swaps their copies too.
        version, copy = vars(weight).get("prepacked", (None, matrix))
        if version != weight._version:
            copy = torch.ops.mkldnn._reorder_linear_weight(matrix.contiguous(), 256)
            vars(weight)["prepacked"] = weight._version, copy
        return cast(Tensor, copy)


class FastLinear(_Projection, nn.Linear):
    pass


class FastConv1D(_Projection, Conv1D):
    pass


@contextmanager
def changed_product(projection: nn.Module, change: Callable[[Tensor, Tensor], Tensor]) -> Iterator[None]:
    """Replace a projection's product by `change(input, product)`, before any activation that is fused into it."""
    assert isinstance(projection, _Projection)
    fused, projection.gelu = projection.gelu, False

    def activated(x: Tensor, product: Tensor) -> Tensor:
        return functional.gelu(change(x, product), approximate="tanh")

    try:
        with changed_output(projection, activated if fused else change):
            yield
    finally:
        projection.gelu = fused


def _store_transposed(network: nn.Module) -> None:
    """Laid out as [out, in], a product is a third faster. In place, since freed memory is seldom returned."""
    users = Counter(each.untyped_storage().data_ptr() for each in network.parameters() if each.is_cpu)
    for weight in (each.weight for each in network.modules() if isinstance(each, FastConv1D) and not each.prepack):
        if _suits_onednn(weight, weight) and weight.is_contiguous() and users[weight.untyped_storage().data_ptr()] == 1:
            rows = weight.data.T.clone(memory_format=torch.contiguous_format)
            weight.data = weight.data.view(rows.shape).copy_(rows).T


def install(network: nn.Module) -> None:
    """Switch a network's projections to the fastest kernel, and fuse GPT-2's eight-step GELU into one of them."""
    fast: dict[type, type[_Projection]] = {nn.Linear: FastLinear, Conv1D: FastConv1D}
    is_large = offload.elsewhere(network) or sum(each.nbytes for each in network.parameters()) > MAX_PREPACKED_MODEL
    budget = 0 if is_large else max(PREPACK_SHARE * psutil.virtual_memory().total, MIN_PREPACK_BUDGET)
    for module in network.modules():
        module.__class__ = fast.get(type(module), type(module))
        if isinstance(module, _Projection):
            budget -= module.weight.nbytes
            module.prepack = budget >= 0
            if "_old_forward" in vars(module):  # which accelerate's hook calls
                vars(module)["_old_forward"] = partial(type(module).forward, module)
    _store_transposed(network)
    for module in list(network.modules()):
        projection = getattr(module, "c_fc", None)
        if isinstance(projection, FastConv1D) and isinstance(module.act, NewGELUActivation):
            projection.gelu, module.act = True, nn.Identity()
