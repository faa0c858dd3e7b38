"""How a trace corrupts and restores. It imports nothing slow, since `--help` shows its defaults."""

from dataclasses import dataclass

from inspector.errors import InspectorError, require_range, require_text
from inspector.models.decoding import MAX_SEED

MAX_SAMPLES = 1000
MAX_WINDOW = 1000
MAX_NOISE = 1000


@dataclass(frozen=True)
class TraceSettings:
    samples: int = 10
    window: int | None = None  # layers restored together in the MLP and attention grids; None scales with depth
    noise: float | None = None  # standard deviation; None is three times the embeddings'
    seed: int = 1
    swap: str | None = None  # corrupt by putting this subject in the prompt's place, instead of by noise
    foil: str | None = None  # the answer to set the traced one against; None is the swapped prompt's own

    def __post_init__(self) -> None:
        for name, text in ("The subject to swap in", self.swap), ("The second answer", self.foil):
            if text is not None:
                require_text(name, text)
        if self.swap is not None and not self.swap.strip():
            raise InspectorError("The subject to swap in is empty.")
        if self.foil is not None and self.swap is None:
            raise InspectorError("A second answer belongs to a swapped subject. Give that subject too.")
        require_range("The number of samples", self.samples, 1, MAX_SAMPLES)
        require_range("The seed", self.seed, 0, MAX_SEED)
        if self.window is not None:
            require_range("The window", self.window, 1, MAX_WINDOW)
        if self.noise is not None:
            require_range("The noise", self.noise, 0, MAX_NOISE, whole=False)
