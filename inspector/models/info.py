"""What can be said about a loaded model without torch."""

from dataclasses import dataclass

from inspector.formatting import format_count


@dataclass(frozen=True)
class ModelInfo:
    name: str  # hub id or folder
    identity: str  # a digest of the original weights: the same for any copy, whatever its name
    model_type: str
    parameters: int
    layers: int
    width: int
    context: int  # the most tokens that it reads at once
    device: str
    precision: str
    setup: str = ""  # a digest of the tokenizer and the config, which decide what the weights compute

    @property
    def fingerprint(self) -> str:
        """What anything that is kept for reuse goes by."""
        return f"{self.identity}-{self.setup}"

    @property
    def shape(self) -> tuple[str, int, int]:
        return self.model_type, self.layers, self.width

    def __str__(self) -> str:
        return f"{format_count(self.parameters)} · {self.device} · {self.precision}"
