"""The partial forward pass: stock blocks, run on just the tokens that need it.

No architecture is written out here. A block is called with the arguments that its own model would give it, indexed by
each token's position, and with a stand-in cache that hands each token the keys and values of its ancestors.
docs/partial-pass.md has a worked example.
"""

from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import Cache

from inspector.models.hooks import input_of, only_at, replaced_forward
from inspector.models.model import LanguageModel, per_model
from inspector.models.packed.prefix_tree import Ints, Packing
from inspector.models.runtime import compat

type KeyValues = tuple[Tensor, Tensor]  # each [copy, slot, head, head_width]

MANY_KEYS = 200  # from here on, torch's fused attention beats the eager kind


@dataclass(frozen=True)
class _BlockCall:
    args: tuple[Any, ...]  # after the hidden states
    kwargs: dict[str, Any]


@dataclass
class _Recording:
    """What the model passes to each block for one sequence of `length` tokens."""

    length: int = 0
    calls: list[_BlockCall] = field(default_factory=list)


@per_model
def _longest_recording(_: LanguageModel) -> _Recording:
    return _Recording()


def _record_calls(model: LanguageModel, length: int) -> list[_BlockCall]:
    calls = []

    def note(hidden: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        calls.append(_BlockCall(args, kwargs))
        return hidden

    with ExitStack() as stack:
        for layer in range(model.info.layers):
            stack.enter_context(replaced_forward(model.block(layer), note))
        model.network.base_model(model.tensor([[0] * length]), use_cache=True)
    return calls


def _block_calls(model: LanguageModel, length: int) -> list[_BlockCall]:
    """Each block's arguments, such as its mask and rotary tables, for at least `length` positions."""
    recording = _longest_recording(model)
    if recording.length < length:
        with_room = max(2 * length, 64)  # so that it is seldom recorded again
        length = min(with_room, max(model.info.context, length))
        recording.calls = _record_calls(model, length)
        recording.length = length
    return recording.calls


def embed(model: LanguageModel, ids: Ints, positions: Ints) -> Tensor:
    """The first block's input for tokens at the given positions: [token, width]."""
    run = partial(
        model.network.base_model,
        model.tensor(ids.reshape(-1, 1)),
        position_ids=model.tensor(positions.reshape(-1, 1)),
        use_cache=False,
    )
    return input_of(model.block(0), run)[:, 0]


class _AncestorCache:
    """Stands in for a transformers cache during one call of one block."""

    def __init__(self, keys: Tensor, copies: int, recorded: KeyValues | None) -> None:
        self._keys = keys  # [bin, key]
        self._copies = copies
        self._recorded = recorded
        self.computed: KeyValues

    def update(self, keys: Tensor, values: Tensor, *_: object, **__: object) -> KeyValues:
        self.computed = self._by_slot(keys), self._by_slot(values)
        return self._by_bin(0), self._by_bin(1)

    def _by_slot(self, states: Tensor) -> Tensor:  # from [copy × bin, head, width, head_width]
        return states.transpose(1, 2).reshape(self._copies, -1, states.shape[1], states.shape[3])

    def _by_bin(self, which: int) -> Tensor:  # to [copy × bin, head, key, head_width]
        table = self.computed[which]
        if self._recorded:
            table = torch.cat([table, self._recorded[which]], dim=1)
        gathered = table.index_select(1, self._keys.flatten())
        return gathered.view(-1, self._keys.shape[1], *table.shape[2:]).transpose(1, 2)


class PackedPass:
    """Runs blocks on one packing. `copies` of it, such as noise samples, run side by side."""

    def __init__(
        self,
        model: LanguageModel,
        packing: Packing,
        copies: int = 1,
        read: Ints | None = None,
        always_fuse: bool = False,
    ) -> None:
        """If only the `read` slots of the last layer are used, its MLP is skipped for the others.

        With `always_fuse`, attention is fused even for few keys, if the model allows it.
        """
        self.model = model
        self.packing = packing
        self.copies = copies
        self._calls = _block_calls(model, int(packing.positions.max()) + 1)
        self._positions = model.tensor(packing.positions)
        self._keys = model.tensor(packing.keys)
        self._fused = model.can_fuse_attention and (always_fuse or packing.keys.shape[1] > MANY_KEYS)
        self._indexed: dict[int, Tensor | None] = {}  # most blocks get the very same mask and rotary tables
        self._last_mlp: tuple[Tensor, Tensor] | None = None
        if read is not None:
            read = np.unique(read)
            source = np.searchsorted(read, np.arange(len(packing.nodes))).clip(max=len(read) - 1)
            self._last_mlp = model.tensor(read), model.tensor(source)

    def block(self, layer: int, hidden: Tensor, recorded: KeyValues | None = None) -> tuple[Tensor, KeyValues]:
        """Run one block on `hidden`, [copy, slot, width]. Returns its output, and its keys and values."""
        cache = _AncestorCache(self._keys, self.copies, recorded)
        call = self._calls[layer]
        with ExitStack() as stack:
            if self._last_mlp and layer == self.model.info.layers - 1:
                stack.enter_context(only_at(self.model.mlp(layer), *self._last_mlp))
            if self._fused:
                stack.enter_context(compat.sdpa_attention(self.model.network))
            output = self.model.block(layer)(
                hidden.view(-1, self._positions.shape[1], hidden.shape[-1]),  # [copy × bin, slot in bin, width]
                *(self._adapt(value, cache) for value in call.args),
                **{name: self._adapt(value, cache) for name, value in call.kwargs.items()},
            )
        return output.view(hidden.shape), cache.computed

    def _adapt(self, value: Any, cache: _AncestorCache) -> Any:
        """One of a block's stock arguments, as this packing needs it."""
        if isinstance(value, Cache):
            return cache
        if isinstance(value, tuple):
            return tuple(self._adapt(item, cache) for item in value)
        if not isinstance(value, Tensor):
            return value
        if id(value) not in self._indexed:
            self._indexed[id(value)] = self._by_slot(value)
        return self._indexed[id(value)]

    def _by_slot(self, stock: Tensor) -> Tensor | None:
        is_mask = stock.ndim == 4  # [1, 1, query, key]; all else is [1, position, ...]
        if is_mask and self._needs_no(stock):
            return None
        indexed = self._mask(stock) if is_mask else stock[0][self._positions]
        return indexed.expand(self.copies, *indexed.shape).flatten(0, 1)

    def _needs_no(self, mask: Tensor) -> bool:
        """Without a mask, fused attention is causal, and skips half of its work. A sliding window needs its mask."""
        length = self._positions.shape[1]
        return self._fused and self.packing.is_plain and not mask[0, 0, length - 1, :length].any()

    def _mask(self, stock: Tensor) -> Tensor:
        """The model's own mask, which carries any sliding window, narrowed to each token's ancestors."""
        key_positions = self.model.tensor(self.packing.key_positions)
        mask = stock[0, 0][self._positions[:, :, None], key_positions[:, None, :]]  # [bin, slot in bin, key]
        return mask.masked_fill_(~self.model.tensor(self.packing.visible), torch.finfo(mask.dtype).min)[:, None]
