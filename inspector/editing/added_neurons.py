"""Neurons added to an MLP. While the program runs they are hooks; in an export they widen its matrices."""

from inspector import lazy

__lazy_modules__ = lazy.EVERYTHING

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers.activations import ACT2FN

from inspector.editing.interventions import Hook, Intervention
from inspector.errors import InspectorError
from inspector.models.model import LanguageModel
from inspector.models.runtime.kernels import as_matrix, matrix_shape

_ACTIVATION_FIELDS = ("activation_function", "hidden_activation", "hidden_act")
_WIDTH_FIELDS = ("n_inner", "intermediate_size")


def input_parts(model: LanguageModel) -> int:
    """1 where a neuron is act(a·x + b), and 2 where it is act(a·x) · (c·x), as in Llama."""
    output, *inputs = model.mlp_projections(0)
    if model.mlp(0) is output:
        raise InspectorError(f"Neurons cannot be added to {model.family.name}, whose MLPs are no modules of their own.")
    return sum(matrix_shape(projection)[0] for projection in inputs) // matrix_shape(output)[1]


def activation(model: LanguageModel) -> Any:
    config = model.network.config.get_text_config()
    return ACT2FN[next(name for field in _ACTIVATION_FIELDS if (name := getattr(config, field, None)))]


@dataclass(frozen=True, eq=False)
class AddedNeurons(Intervention):
    """They come in pairs, each of which is a gate on one subject."""

    kind = "added_neurons"
    inputs: NDArray[np.float32]  # [part, neuron, width]; see `input_parts`
    biases: NDArray[np.float32]  # [neuron]; zero in an MLP without biases
    outputs: NDArray[np.float32]  # [neuron, width]
    subjects: Sequence[str]  # [gate]
    keys: NDArray[np.float32]  # [gate, width]: the MLP's mean input at each subject, which later gates keep clear of

    def __post_init__(self) -> None:
        _, neurons, width = self.inputs.shape
        gates = len(self.subjects)
        if (self.biases.shape, self.outputs.shape, self.keys.shape) != ((neurons,), (neurons, width), (gates, width)):
            raise ValueError("the neurons' weights do not fit together")
        if not all(isinstance(subject, str) for subject in self.subjects):
            raise TypeError("a subject is not text")

    @classmethod
    def merged(cls, interventions: Sequence[Self]) -> list[Self]:
        """One a layer, so that a thousand edits cost one product."""
        merged = []
        for layer, group in groupby(sorted(interventions, key=lambda own: own.layer), lambda own: own.layer):
            parts = list(group)
            if len({own.inputs.shape[::2] for own in parts}) > 1:
                raise InspectorError(f"An edit does not fit this model's layer {layer}.")
            merged.append(
                cls(
                    layer,
                    inputs=np.concatenate([own.inputs for own in parts], axis=1),
                    biases=np.concatenate([own.biases for own in parts]),
                    outputs=np.concatenate([own.outputs for own in parts]),
                    subjects=[subject for own in parts for subject in own.subjects],
                    keys=np.concatenate([own.keys for own in parts]),
                )
            )
        return merged

    def hooks(self, model: LanguageModel) -> Sequence[Hook]:
        """Both are inside the MLP, so that a trace which restores its output restores these neurons' too."""
        if self.inputs.shape[::2] != (input_parts(model), model.info.width):
            raise InspectorError(f"An edit does not fit this model's layer {self.layer}.")
        inputs, biases, outputs = (model.tensor(array).float() for array in (self.inputs, self.biases, self.outputs))
        if not all(tensor.isfinite().all() for tensor in (inputs, biases, outputs)):
            raise InspectorError("The edit gives weights that are not finite numbers, so it was not applied.")
        act = activation(model)
        mlp_input: list[Tensor] = []

        def note(x: Tensor, projected: Tensor) -> Tensor:
            mlp_input[:] = [x]
            return projected

        def add(_: Tensor, values: Tensor) -> Tensor:
            return values + (activations(mlp_input.pop(), inputs, biases, act) @ outputs).to(values.dtype)

        return [Hook(model.projection(self.layer, 1), note), Hook(model.mlp_out(self.layer), add)]

    def export(self, model: LanguageModel, tensors: dict[str, Tensor], config: Any) -> None:
        """A config has one width for all MLPs, so the other layers get as many neurons that do nothing."""
        if model.offloaded:
            raise InspectorError("Its neurons can be added only to a model that is wholly in memory.")
        names = {module: name for name, module in model.network.named_modules()}
        for layer in range(model.info.layers):
            share = float(layer == self.layer)
            output, *inputs = model.mlp_projections(layer)
            weight = as_matrix(output, tensors[f"{names[output]}.weight"])  # [width, neuron]
            widened = _appended(weight.T, [share * self.outputs]).T
            tensors[f"{names[output]}.weight"] = as_matrix(output, widened).contiguous()
            biases = np.zeros(self.inputs.shape[:2], np.float32)  # [part, neuron]
            biases[0] = self.biases
            # Phi-3 has both parts in one matrix.
            own_parts = np.array_split(np.arange(len(self.inputs)), len(inputs))
            for projection, parts in zip(inputs, own_parts, strict=True):
                name = names[projection]
                widened = _appended(as_matrix(projection, tensors[f"{name}.weight"]), share * self.inputs[parts])
                tensors[f"{name}.weight"] = as_matrix(projection, widened).contiguous()
                if f"{name}.bias" in tensors:
                    tensors[f"{name}.bias"] = _appended(tensors[f"{name}.bias"], share * biases[parts])
        text_config = config.get_text_config()
        field = next(field for field in _WIDTH_FIELDS if hasattr(text_config, field))
        setattr(text_config, field, weight.shape[1] + len(self.outputs))


def activations(x: Tensor, inputs: Tensor, biases: Tensor, act: Any) -> Tensor:
    """Of added neurons, for an MLP's input: [..., neuron]."""
    x = x.float()
    values: Tensor = act(x @ inputs[0].T + biases)
    return values * (x @ inputs[1].T) if len(inputs) == 2 else values


def _appended(rows: Tensor, additions: Any) -> Tensor:
    """`rows` are as many equal blocks as there are `additions`, and each block gets its own at its end."""
    blocks = zip(rows.chunk(len(additions)), additions, strict=True)
    return torch.cat([torch.cat([block, torch.as_tensor(added).to(block)]) for block, added in blocks])
