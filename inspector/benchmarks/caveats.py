"""What a reader must know about a result's scores. Each is data until it is shown."""

from dataclasses import dataclass
from enum import StrEnum, auto

STARTER_NOTE = "The starter pack is model-written. Its scores are not comparable with published ones."


class Concern(StrEnum):
    """The values are stored in a run's summary."""

    STARTER_PACK = auto()
    PARTIAL_ITEMS = auto()
    PARTIAL_RECORDS = auto()
    MEAN_OVER_SUBTASKS = auto()
    SKIPPED_ROWS = auto()
    HELD_OUT = auto()
    CUT_TO_FIT = auto()
    SEEN_IN_TRAINING = auto()
    FEW_GENERATIONS = auto()
    FAILED_EDITS = auto()
    READING = auto()  # a reader's own remark on what it guessed or left out


_WORDS = {
    Concern.STARTER_PACK: STARTER_NOTE,
    Concern.PARTIAL_ITEMS: "Partial: a random {count:,} of {total:,} items.",
    Concern.PARTIAL_RECORDS: "Partial: a random {count:,} of {total:,} records.",
    Concern.MEAN_OVER_SUBTASKS: "Accuracy is the plain mean over subtasks, not over items.",
    Concern.SKIPPED_ROWS: "Rows skipped because {detail}: {count:,}.",
    Concern.HELD_OUT: "Items that serve as few-shot examples and are not scored: {count:,}.",
    Concern.CUT_TO_FIT: "Items cut to fit the model's context, examples first: {count:,}.",
    Concern.SEEN_IN_TRAINING: "{detail} trained on the subjects of {count:,} of these records, which flatters it.",
    Concern.FEW_GENERATIONS: "Text was generated for a random {count:,} of the records.",
    Concern.FAILED_EDITS: "Edits that failed, and count as unedited: {count:,}. {detail}",
    Concern.READING: "{detail}",
}


@dataclass(frozen=True)
class Caveat:
    concern: Concern
    count: int = 0
    total: int = 0
    detail: str = ""

    def __str__(self) -> str:
        return _WORDS[self.concern].format(count=self.count, total=self.total, detail=self.detail)
