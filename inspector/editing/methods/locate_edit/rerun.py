"""Running texts again and again with one MLP's output changed.

One whole pass is recorded. After that, only the layers from that MLP up are run, and only the tokens that change.
"""

from collections.abc import Callable
from contextlib import ExitStack

import numpy as np
from torch import Tensor

from inspector.jobs import Steps
from inspector.models.hooks import changed_output
from inspector.models.model import LanguageModel
from inspector.models.packed.forward import KeyValues, PackedPass, embed
from inspector.models.packed.prefix_tree import ABSENT, Ints, Tree, pack


class Recording:
    """`record` sets its tensors, each as [node, width]."""

    block_inputs: Tensor  # of `layer`
    mlp_inputs: Tensor
    keys: Tensor
    states: Tensor  # after `layer`
    outputs: Tensor  # of the last layer

    def __init__(self, model: LanguageModel, tree: Tree, layer: int) -> None:
        self.model = model
        self.tree = tree
        self.layer = layer
        self.key_values: dict[int, KeyValues] = {}

    def record(self) -> Steps[None]:
        model = self.model
        whole = PackedPass(model, pack(self.tree))

        def note_mlp_inputs(x: Tensor, projected: Tensor) -> Tensor:
            self.mlp_inputs = x.flatten(0, -2)
            return projected

        def note_keys(keys: Tensor, values: Tensor) -> Tensor:
            self.keys = keys.flatten(0, -2)
            return values

        hidden = embed(model, self.tree.value[whole.packing.nodes], whole.packing.positions)[None]
        for layer in range(model.info.layers):
            with ExitStack() as stack:
                if layer == self.layer:
                    self.block_inputs = hidden[0]
                    stack.enter_context(changed_output(model.projection(layer, 1), note_mlp_inputs))
                    stack.enter_context(changed_output(model.mlp_out(layer), note_keys))
                hidden, key_values = whole.block(layer, hidden)
            if layer == self.layer:
                self.states = hidden[0]
            if layer >= self.layer:
                self.key_values[layer] = key_values
            yield (layer + 1) / model.info.layers
        self.outputs = hidden[0]


class Rerun:
    def __init__(self, recording: Recording, rows: Ints, first_changing: Ints, read: Ints) -> None:
        """Of the tree's `rows`, the tokens from the position `first_changing` on. `read` are among their nodes."""
        model = recording.model
        nodes = recording.tree.node[rows]  # [row, position]
        changing = np.unique(nodes[np.arange(nodes.shape[1]) >= first_changing[:, None]])
        packing = pack(recording.tree, changing[changing != ABSENT])
        slots = packing.slot(read)
        skippable = slots if recording.layer < model.info.layers - 1 else None  # the changed MLP must see every slot
        self.nodes = packing.nodes  # [slot]
        self._recording = recording
        self._pass = PackedPass(model, packing, read=skippable)
        self._nodes = model.tensor(packing.nodes)
        self._read_slots = model.tensor(slots)

    def run(self, change: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        """The last layer's outputs at the nodes to be read. The MLP's values become `change(keys, values)`."""
        recording = self._recording
        hidden = recording.block_inputs[self._nodes][None]
        with changed_output(recording.model.mlp_out(recording.layer), change):
            for layer, key_values in recording.key_values.items():
                hidden, _ = self._pass.block(layer, hidden, key_values)
        return hidden[0, self._read_slots]
