"""What can be said about a loaded model without torch."""

from dataclasses import dataclass


def format_count(parameters: float) -> str:
    if parameters >= 1e9:
        return f"{parameters / 1e9:.1f}B"
    return f"{parameters / 1e6:.0f}M" if parameters >= 1e6 else f"{parameters / 1e3:.0f}k"


def format_bytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"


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
