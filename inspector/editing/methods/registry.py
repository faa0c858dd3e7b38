"""The editors' names and settings. Nothing here needs torch or NumPy."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from inspector.errors import InspectorError, require_range
from inspector.storage.paths import user_path

METHODS = {"rome": "ROME", "memit": "MEMIT", "ft": "FT", "ft+l": "FT+L", "kn": "KN", "ke": "KE", "mend": "MEND"}
TRAINED = ("ke", "mend")
OWN_LAYERS = ("kn", *TRAINED)  # these choose where they work
MAX_STEPS = 500
MAX_LAYER = 10_000
MAX_FACTS = 10_000  # in one edit

Statistics = str | Path  # "sampled", "none", or a text file


def method_named(name: str, among: Iterable[str] = METHODS) -> str:
    """A method's own name, however it is spelt: FT+L, ft-l or ft_l."""
    spellings = {re.sub(r"[\W_]", "", method): method for method in among}
    if (method := spellings.get(re.sub(r"[\W_]", "", str(name).lower()))) is None:
        raise InspectorError(f"There is no editing method “{name}”. Choose from: {', '.join(spellings.values())}.")
    return method


@dataclass(frozen=True)
class EditSettings:
    method: str = "rome"
    layer: int | None = None  # MEMIT's last; None is the method's default for the model
    steps: int = 25  # at most: the optimisation stops once the target is learnt
    statistics: Statistics = "sampled"  # from text that the model writes itself, from a text file, or none
    keep_harmful: bool = False  # keep an edit even if it damages the model on unrelated text

    def __post_init__(self) -> None:
        object.__setattr__(self, "method", method_named(self.method))
        if self.statistics not in ("sampled", "none"):
            object.__setattr__(self, "statistics", user_path(self.statistics))
        if self.layer is not None and self.method in OWN_LAYERS:
            raise InspectorError(f"{METHODS[self.method]} chooses its own layers, so give it none.")
        if self.layer is not None:
            require_range("The layer", self.layer, 0, MAX_LAYER)
        require_range("The number of steps", self.steps, 1, MAX_STEPS)
