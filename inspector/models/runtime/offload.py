"""Models that are too large for their device: accelerate keeps some blocks in main memory or on disk.

All computing stays on the one device, which fetches such a block's weights for as long as it needs them.
"""

import itertools
from collections.abc import Iterable, Mapping
from pathlib import Path

import torch
from accelerate.hooks import remove_hook_from_module
from accelerate.utils import align_module_device, has_offloaded_params
from torch import Tensor, nn

from inspector.errors import InspectorError
from inspector.models.runtime import compat, hardware

MAX_OVERSIZE = 4  # how many times the free memory a model may need in half precision; beyond, a pass takes minutes


def _bytes(module: nn.Module) -> int:
    return 4 * sum(parameter.numel() for parameter in module.parameters())


def _outside_of(outline: nn.Module, path: str) -> list[str]:
    """The names of all that branches off on the way down to `path`: embeddings, norms and the output head."""
    names = []
    parts = path.split(".")
    for depth, part in enumerate(parts):
        parent = outline.get_submodule(".".join(parts[:depth]))
        members = itertools.chain(
            parent.named_children(), parent.named_parameters(recurse=False), parent.named_buffers(recurse=False)
        )
        names += [".".join([*parts[:depth], name]) for name, _ in members if name != part]
    return names


def device_map(outline: nn.Module, device: torch.device) -> dict[str, torch.device | str] | None:
    """Where each part goes in fp32, or None if that cannot work. The top blocks stay, since an edit repeats them."""
    lists = {name: part for name, part in outline.named_modules() if isinstance(part, nn.ModuleList) and len(part)}
    if not lists:
        return None
    path = max(lists, key=lambda name: _bytes(lists[name]))
    blocks = lists[path]
    free = hardware.free_bytes(device)
    host = hardware.free_bytes(torch.device("cpu")) if device.type == "cuda" else 0
    # Room is left for a block that was fetched, and for a few edited matrices.
    room = free - hardware.WORKING_MEMORY - (_bytes(outline) - _bytes(blocks)) - 4 * _bytes(blocks[0])
    if room < 0 or _bytes(outline) / 2 > MAX_OVERSIZE * (free + host):
        return None
    on_device = "cpu" if device == torch.device("cpu") else device
    places: dict[str, torch.device | str] = dict.fromkeys(_outside_of(outline, path), on_device)
    for layer in reversed(range(len(blocks))):
        room -= 1.1 * _bytes(blocks[layer])
        if room >= 0:
            places[f"{path}.{layer}"] = on_device
        elif room + 0.7 * host >= 0:
            places[f"{path}.{layer}"] = "cpu"
        else:
            places[f"{path}.{layer}"] = "disk"
    return places


def _stamps(files: Iterable[Path]) -> list[int | None]:
    return [file.stat().st_mtime_ns if file.exists() else None for file in files]


class _Watched:
    """accelerate's table of a module's weights, which reads them from the model's files each time."""

    def __init__(self, weights: Mapping[str, Tensor], files: list[Path]) -> None:
        self._weights = weights
        self._files = files
        self._stamps = _stamps(files)

    def __getitem__(self, name: str) -> Tensor:
        if _stamps(self._files) != self._stamps:
            raise InspectorError("This model runs from its files, and they have changed. Open it again.")
        return self._weights[name]

    def get(self, name: str, _: None) -> Tensor:
        return self[name]


def watch_files(network: nn.Module, folder: Path) -> None:
    """Refuse to mix in other weights, as when a training run saves over the checkpoint."""
    if not runs_from_disk(network):
        return
    files = list(folder.glob("*.safetensors"))
    for module in filter(has_offloaded_params, network.modules()):
        if hook := compat.accelerate_hook(module):
            hook.weights_map = _Watched(hook.weights_map, files)


def is_offloaded(network: nn.Module) -> bool:
    """Whether some weights are not on the device, but in main memory or on disk."""
    return any(parameter.is_meta for parameter in network.parameters())


def runs_from_disk(network: nn.Module) -> bool:
    return is_offloaded(network) and "disk" in getattr(network, "hf_device_map", {}).values()


def fetched(module: nn.Module, name: str) -> Tensor:
    """One of a module's own parameters, with its values."""
    if not has_offloaded_params(module):
        return module.get_parameter(name)
    with align_module_device(module):
        return module.get_parameter(name)


def keep_on_device(module: nn.Module) -> None:
    """Stop fetching a module's parameters, so that they can be swapped."""
    if has_offloaded_params(module):
        values = {name: fetched(module, name) for name, _ in module.named_parameters(recurse=False)}
        remove_hook_from_module(module)
        for name, value in values.items():
            setattr(module, name, value)
