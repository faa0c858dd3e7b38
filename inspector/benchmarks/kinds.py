"""The kinds of task, as rows of data. Code asks a kind what it has, and never which one it is."""

from enum import Flag, StrEnum, auto


class _Trait(Flag):
    QUESTIONS = auto()
    EXAMPLES = auto()
    NORMALISED = auto()
    PARADIGMS = auto()
    OWN_RULES = auto()
    SENTENCES = auto()
    WINDOWS = auto()
    EDITS = auto()


class TaskKind(StrEnum):
    """The values are stored with each run."""

    FEW_SHOT_CHOICE = "questions"
    ZERO_SHOT_CHOICE = "picks"
    MINIMAL_PAIRS = "pairs"
    SENTENCES = "sentences"
    DOCUMENTS = "documents"
    EDITS = "edits"

    @property
    def has_questions(self) -> bool:
        """It is scored by accuracy, as a `ChoiceResult`."""
        return _Trait.QUESTIONS in _TRAITS[self]

    @property
    def is_text(self) -> bool:
        """It is scored by perplexity, as a `TextResult`."""
        return self.has_sentences or self.has_windows

    @property
    def makes_edits(self) -> bool:
        """It scores an editor, as an `EditingResult`."""
        return _Trait.EDITS in _TRAITS[self]

    @property
    def takes_examples(self) -> bool:
        return _Trait.EXAMPLES in _TRAITS[self]

    @property
    def has_normalised(self) -> bool:
        """It also has an accuracy by log-likelihood per character."""
        return _Trait.NORMALISED in _TRAITS[self]

    @property
    def has_paradigms(self) -> bool:
        """Its groups are grammatical paradigms, not subjects."""
        return _Trait.PARADIGMS in _TRAITS[self]

    @property
    def has_own_rules(self) -> bool:
        """Each item says how its choices are ranked."""
        return _Trait.OWN_RULES in _TRAITS[self]

    @property
    def has_sentences(self) -> bool:
        """Each item is a text of its own, so that its perplexity means something."""
        return _Trait.SENTENCES in _TRAITS[self]

    @property
    def has_windows(self) -> bool:
        """Its items are cut from long texts by the model's tokenizer, and so differ between models."""
        return _Trait.WINDOWS in _TRAITS[self]


_TRAITS = {
    TaskKind.FEW_SHOT_CHOICE: _Trait.QUESTIONS | _Trait.EXAMPLES | _Trait.NORMALISED,
    TaskKind.ZERO_SHOT_CHOICE: _Trait.QUESTIONS | _Trait.OWN_RULES,
    TaskKind.MINIMAL_PAIRS: _Trait.QUESTIONS | _Trait.PARADIGMS,
    TaskKind.SENTENCES: _Trait.SENTENCES,
    TaskKind.DOCUMENTS: _Trait.WINDOWS,
    TaskKind.EDITS: _Trait.EDITS,
}
