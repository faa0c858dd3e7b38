"""An edit: facts, and the interventions that write them. Nothing here needs torch."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Self

from inspector.editing.interventions import Intervention, MatrixUpdate
from inspector.facts.fact import Fact
from inspector.storage import hashing
from inspector.text.prompt_format import PLAIN, PromptFormat

type Scalar = bool | int | float | str | None

MAX_FACTS = 10_000  # in one edit


@dataclass(frozen=True, eq=False)
class Edit:
    facts: tuple[Fact, ...]
    method: str
    interventions: tuple[Intervention, ...]
    on: bool = True  # an edit that is switched off stays in the stack, but not in the weights
    settings: Mapping[str, Scalar] = field(default_factory=dict)  # its editor's; earlier releases stored none
    format: PromptFormat = PLAIN  # in which its facts were learnt
    title: str = ""  # its editor's

    @property
    def digest(self) -> str:
        """Its name in requests and results. Switching it, or giving it other probes, does not change it."""
        parts = [intervention.digest for intervention in self.interventions]
        if any(isinstance(intervention, MatrixUpdate) for intervention in self.interventions):
            return parts[0] if len(parts) == 1 else hashing.sha256("".join(parts))
        # Other interventions, or none at all, may well be the same for two facts.
        facts = [(fact.prompt, fact.target) for fact in self.facts]
        return hashing.digest([parts, facts, self.method, dict(self.settings), asdict(self.format)])

    def switched(self, on: bool) -> Self:
        return self if on == self.on else replace(self, on=on)

    @property
    def layers(self) -> list[int]:
        return sorted({intervention.layer for intervention in self.interventions})

    @property
    def how(self) -> str:
        editor = self.title or self.method.upper()
        match self.layers:
            case [layer]:
                return f"{editor} at layer {layer}"
            case [first, *_, last]:
                return f"{editor} at layers {first}–{last}"
        return editor

    def __str__(self) -> str:
        first, *others = self.facts
        return f"{first} and {len(others):,} more" if others else str(first)


def switched_on(edits: Iterable[Edit]) -> tuple[Edit, ...]:
    return tuple(edit for edit in edits if edit.on)
