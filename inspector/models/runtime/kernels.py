"""The one place that chooses how matrix products are computed.

On some CPUs (AMD above all) torch's default fp32 product runs at a third of the speed of oneDNN's, which is also
inside torch. Both are full fp32. The faster one is found by timing them once per process.
"""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, cast

import psutil
import torch
from accelerate.utils import has_offloaded_params
from torch import Tensor, nn
from torch.nn import functional
from transformers.activations import NewGELUActivation
from transformers.models.gpt2.modeling_gpt2 import GPT2MLP
from transformers.pytorch_utils import Conv1D

from inspector.models.hooks import changed_output
from inspector.models.runtime import compat, offload
from inspector.models.runtime.compat import onednn_linear

# On a copy of the weights in its own layout, oneDNN is a tenth faster again, and twice as fast on a few tokens.
PREPACK_SHARE = 1 / 12  # of the computer's memory, for such copies; not of what is free, so that runs round alike
MIN_PREPACK_BUDGET = 600e6  # bytes, which hold gpt2
MAX_PREPACKED_MODEL = 2e9  # bytes; a larger one is not held twice


class _OneDnnLinear(torch.autograd.Function):
    """oneDNN's product with a gradient for its input, which torch does not provide."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, prepacked: Tensor, bias: Tensor | None) -> Tensor:
        ctx.weight = weight
        return onednn_linear(x, prepacked, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return onednn_linear(gradient, ctx.weight.T, None), None, None, None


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
    x = torch.ones(256, 768)
    weight = torch.ones(1536, 768)
    times = []
    for _ in range(8):
        start = time.perf_counter()
        kernel(x, weight, None)
        times.append(time.perf_counter() - start)
    return min(times)


@cache
def onednn_is_faster() -> bool:
    if not compat.has_onednn():
        return False
    # The margin keeps a near tie from changing the rounding from one run to the next.
    return 1.15 * _best_seconds(onednn_linear) < _best_seconds(functional.linear)


def _suits_onednn(x: Tensor, weight: Tensor) -> bool:
    return x.is_cpu and x.dtype == torch.float32 and x.numel() > 0 and not weight.requires_grad and onednn_is_faster()


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias`, with `weight` as [out, in], where no gradient is needed."""
    return onednn_linear(x, weight, bias) if _suits_onednn(x, weight) else functional.linear(x, weight, bias)


def as_matrix(projection: nn.Module, weight: Tensor) -> Tensor:
    """View one of a projection's weights as [out, in]. GPT-2's Conv1D stores [in, out]."""
    return weight.T if isinstance(projection, Conv1D) else weight


def matrix_shape(projection: nn.Module) -> torch.Size:
    """[out, in]."""
    return as_matrix(projection, projection.get_parameter("weight")).shape


class _Projection(nn.Module):
    weight: Any
    bias: Any
    prepack = False

    def forward(self, x: Tensor, weight: Tensor | None = None, gelu: bool = False) -> Tensor:
        """Project `x`, with other weights than the module's own if they are given, and then apply GELU if asked."""
        weight = self.weight if weight is None else weight
        matrix = as_matrix(self, weight)
        if x.requires_grad and has_offloaded_params(self):
            product = _OffloadedLinear.apply(x, self)
        elif not _suits_onednn(x, weight):
            product = functional.linear(x, matrix, self.bias)
        elif x.requires_grad:
            product = _OneDnnLinear.apply(x, matrix, self._prepacked(weight), self.bias)
        else:
            return onednn_linear(x, self._prepacked(weight), self.bias, gelu)
        return functional.gelu(product, approximate="tanh") if gelu else product

    def _prepacked(self, weight: Tensor) -> Tensor:
        matrix = as_matrix(self, weight)
        if not self.prepack:
            return matrix
        # Kept on the tensor, so that swapping weights swaps their copies too.
        version, copy = vars(weight).get("prepacked", (None, matrix))
        if version != compat.write_count(weight):
            copy = compat.onednn_layout(matrix)
            vars(weight)["prepacked"] = compat.write_count(weight), copy
        return cast(Tensor, copy)


class FastLinear(_Projection, nn.Linear):
    pass


class FastConv1D(_Projection, Conv1D):
    pass


class FusedGPT2MLP(GPT2MLP):
    """Computes the GELU inside `c_fc`, but only while no hook could tell."""

    def forward(self, hidden_states: Any) -> Any:
        if compat.is_hooked(self.c_fc) or compat.is_hooked(self.act):
            return super().forward(hidden_states)
        return self.dropout(self.c_proj(self.c_fc(hidden_states, gelu=True)))


def changed_product(
    projection: nn.Module, change: Callable[[Tensor, Tensor], Tensor]
) -> AbstractContextManager[object]:
    """Replace a projection's product by `change(input, product)`, before the activation that follows it."""
    return changed_output(projection, change)


def _store_transposed(network: nn.Module) -> None:
    """Laid out as [out, in], a product is a third faster. In place, since freed memory is seldom returned."""
    users = Counter(weight.untyped_storage().data_ptr() for weight in network.parameters() if weight.is_cpu)
    for module in network.modules():
        if not isinstance(module, FastConv1D) or module.prepack:
            continue
        weight = module.weight
        if _suits_onednn(weight, weight) and weight.is_contiguous() and users[weight.untyped_storage().data_ptr()] == 1:
            rows = weight.data.T.clone(memory_format=torch.contiguous_format)
            weight.data = weight.data.view(rows.shape).copy_(rows).T


def _prepack_budget(network: nn.Module) -> float:
    if offload.is_offloaded(network) or sum(weight.nbytes for weight in network.parameters()) > MAX_PREPACKED_MODEL:
        return 0
    return float(max(PREPACK_SHARE * psutil.virtual_memory().total, MIN_PREPACK_BUDGET))


def install(network: nn.Module) -> None:
    """Switch a network's projections to the fastest kernel, and GPT-2's eight-step GELU to a single step."""
    fast: dict[type, type[_Projection]] = {nn.Linear: FastLinear, Conv1D: FastConv1D}
    budget = _prepack_budget(network)
    for module in list(network.modules()):
        if type(module) in fast:
            compat.change_class(module, fast[type(module)])
        if isinstance(module, _Projection):
            budget -= module.weight.nbytes
            module.prepack = budget >= 0
        elif type(module) is GPT2MLP and isinstance(module.act, NewGELUActivation):
            module.act = nn.GELU(approximate="tanh")
            compat.change_class(module, FusedGPT2MLP)
    _store_transposed(network)
