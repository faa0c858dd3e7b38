"""How a model answers one of an edit's prompts, as it is stored. Nothing here needs torch."""

import math
from typing import NamedTuple

OWN = "prompt"  # the kind of the prompt that was edited


class Answered(NamedTuple):
    """One prompt's wanted answer (the target, or a neighbour's own) against its rival."""

    kind: str  # for locality and portability with its group, as in "portability/Reasoning"
    prompt: str
    answer: str
    wanted: float  # mean log-probability per token
    rival: float | None  # zsRE, locality and portability have none
    # The share of the wanted answer's tokens that are the model's first choice. For locality, the share of them at
    # which its first choice is what it was before the edit, right or wrong.
    likeliest: float
    said: bool  # whether greedy text begins with it

    @property
    def success(self) -> float:
        return self.likeliest if self.rival is None else float(self.wanted > self.rival)

    @property
    def magnitude(self) -> float:
        return math.nan if self.rival is None else math.exp(min(self.wanted, 0)) - math.exp(min(self.rival, 0))
