"""What an editor does to a model. It can be applied, saved, digested and exported. Nothing here imports torch."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from inspector.errors import InspectorError

if TYPE_CHECKING:
    from torch import Tensor, nn

    from inspector.models.model import LanguageModel

type Arrays = dict[str, NDArray[Any]]

KINDS: dict[str, type["Intervention"]] = {}


class Hook(NamedTuple):
    """A module's output becomes `change(input, output)`. It must treat each token alone, as batches are repacked."""

    module: "nn.Module"
    change: Callable[["Tensor", "Tensor"], "Tensor"]


@dataclass(frozen=True, eq=False)
class Intervention:
    """A new kind is a frozen dataclass with a `kind` of its own, and `hooks`.

    Its fields are NumPy arrays or plain JSON values, from which its digest and its place in an edit file follow.
    """

    kind: ClassVar[str]
    layer: int

    def __init_subclass__(cls) -> None:
        KINDS[cls.kind] = cls

    @classmethod
    def merged(cls, interventions: Sequence[Self]) -> Sequence[Self]:
        """Fewer that do the same, where a kind has a way."""
        return interventions

    def hooks(self, model: "LanguageModel") -> Sequence[Hook]:
        """How it is applied. Raises an `InspectorError` if it does not fit the model."""
        raise NotImplementedError

    def export(self, model: "LanguageModel", tensors: dict[str, "Tensor"], config: Any) -> None:
        """Write it into a state dict, by replacing entries, and into a config. An error says why it cannot be."""
        raise InspectorError(f"It is of the kind “{self.kind}”, which is not a change of weights.")

    @property
    def _values(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def arrays(self) -> Arrays:
        values = self._values.items()
        return {name: np.ascontiguousarray(value) for name, value in values if isinstance(value, np.ndarray)}

    @property
    def description(self) -> dict[str, Any]:
        """All but its arrays."""
        values = self._values.items()
        return {"kind": self.kind} | {name: value for name, value in values if not isinstance(value, np.ndarray)}

    @cached_property
    def digest(self) -> str:
        content = hashlib.sha256(json.dumps(self.description, sort_keys=True).encode())
        for array in self.arrays.values():
            content.update(f"{array.dtype} {array.shape}".encode())
            content.update(array.tobytes())
        return content.hexdigest()


class Site(NamedTuple):
    layer: int
    part: int = 0  # of its MLP: the output projection, and then the input projections


@dataclass(frozen=True, eq=False)
class MatrixUpdate(Intervention):
    """W + left @ right, or without `left`, W + right, for one of an MLP's projections.

    It needs no hook: all updates to a site are summed into one matrix, which is swapped in.
    """

    kind = "matrix"
    left: NDArray[np.float32] | None  # [out, rank]
    right: NDArray[np.float32]  # [rank, in]
    part: int = 0

    def hooks(self, model: "LanguageModel") -> Sequence[Hook]:
        return ()

    def export(self, model: "LanguageModel", tensors: dict[str, "Tensor"], config: Any) -> None:
        """The state dict holds the swapped matrix already."""

    @property
    def site(self) -> Site:
        return Site(self.layer, self.part)

    @property
    def shape(self) -> tuple[int, int]:
        """[out, in]."""
        rows = len(self.right) if self.left is None else len(self.left)
        return rows, self.right.shape[1]

    @property
    def matrix(self) -> NDArray[np.float32]:
        return self.right if self.left is None else self.left @ self.right

    @cached_property
    def digest(self) -> str:
        """As workspaces and results have it stored."""
        left = b"" if self.left is None else self.left.tobytes()
        site = b"%d" % self.layer + b"." * self.part
        return hashlib.sha256(site + left + self.right.tobytes()).hexdigest()


def split_by_kind(interventions: Sequence[Intervention]) -> tuple[list[MatrixUpdate], list[Intervention]]:
    """The matrix updates, and all others."""
    updates = [intervention for intervention in interventions if isinstance(intervention, MatrixUpdate)]
    others = [intervention for intervention in interventions if not isinstance(intervention, MatrixUpdate)]
    return updates, others


def merged(interventions: Sequence[Intervention]) -> list[Intervention]:
    by_kind: dict[type[Intervention], list[Intervention]] = {}
    for intervention in interventions:
        by_kind.setdefault(type(intervention), []).append(intervention)
    return [intervention for kind, own in by_kind.items() for intervention in kind.merged(own)]


def encode(interventions: Sequence[Intervention], prefix: str) -> tuple[list[dict[str, Any]], Arrays]:
    """Their descriptions, and their arrays under the names PREFIX.NUMBER.FIELD."""
    arrays = {
        f"{prefix}.{number}.{name}": array
        for number, intervention in enumerate(interventions)
        for name, array in intervention.arrays.items()
    }
    return [intervention.description for intervention in interventions], arrays


def decode(descriptions: Sequence[Mapping[str, Any]], arrays: Arrays, prefix: str) -> list[Intervention]:
    found = []
    for number, description in enumerate(descriptions):
        values = dict(description)
        name = values.pop("kind")
        if name not in KINDS:
            raise InspectorError(f"An edit is of the kind “{name}”, which needs a newer LM Inspector.")
        kind = KINDS[name]
        for field in fields(kind):
            if field.name not in values:
                values[field.name] = arrays[f"{prefix}.{number}.{field.name}"]
        found.append(kind(**values))
    return found
