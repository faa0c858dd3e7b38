"""Every private name of torch, transformers and accelerate that is used.

Any release may drop one. So each is probed, and the program goes on without it, more slowly.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn

_HOOK_TABLES = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_TYPICAL_ROWS = 256  # the batch for which oneDNN lays a weight out


def onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None, gelu: bool = False) -> Tensor:
    """`x @ weight.T + bias` by oneDNN, with GPT-2's GELU in the same pass if asked. See `has_onednn`."""
    activation, variant = ("gelu", "tanh") if gelu else ("none", "")
    product: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, activation, [], variant)
    return product


def onednn_layout(weight: Tensor) -> Tensor:
    """A copy of an [out, in] weight in oneDNN's own layout."""
    copy: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _TYPICAL_ROWS)
    return copy


def write_count(tensor: Tensor) -> int:
    """Grows whenever the tensor is changed in place."""
    return tensor._version


@cache
def has_onednn() -> bool:
    """Whether the three functions above exist in this torch, and do what they say."""
    x = torch.linspace(-1, 1, 8, dtype=torch.float32, device="cpu").view(2, 4)
    weight = x.flip(1)
    expected = nn.functional.gelu(x @ weight.T, approximate="tanh")
    try:
        actual = onednn_linear(x, onednn_layout(weight), None, gelu=True)
        counts_writes = write_count(weight) < write_count(weight.add_(1))
    except (AttributeError, RuntimeError, TypeError):
        return False
    return counts_writes and torch.allclose(actual, expected, atol=1e-4)


def is_hooked(module: nn.Module) -> bool:
    """Whether anything may watch or change this module's calls. Where torch does not tell, it may."""
    attributes = vars(module)
    if forward := attributes.get("forward"):
        only_fetches_weights = accelerate_hook(module) is not None and hasattr(forward, "__wrapped__")
        if not only_fetches_weights:
            return True
    everywhere = vars(nn.modules.module)
    return any(attributes.get(table, True) or everywhere.get(f"_global{table}", True) for table in _HOOK_TABLES)


def can_switch_to_sdpa(network: Any) -> bool:
    """Whether `sdpa_attention` has an effect on this network."""
    config = network.config.get_text_config()
    return getattr(network, "_supports_sdpa", False) and hasattr(config, "_attn_implementation")


@contextmanager
def sdpa_attention(network: Any) -> Iterator[None]:
    """Use torch's fused attention. The public `set_attn_implementation` walks all modules, too slow for each block."""
    config = network.config.get_text_config()
    previous = config._attn_implementation
    config._attn_implementation = "sdpa"
    try:
        yield
    finally:
        config._attn_implementation = previous


def accelerate_hook(module: nn.Module) -> Any:
    """What fetches an offloaded module's weights, or None."""
    return vars(module).get("_hf_hook")


def change_class(module: nn.Module, subclass: type[nn.Module]) -> None:
    """Make a module run a subclass's `forward`, also where accelerate has wrapped the old one."""
    module.__class__ = subclass
    if "_old_forward" in vars(module):
        forward: Callable[..., Any] = subclass.forward
        vars(module)["_old_forward"] = partial(forward, module)
