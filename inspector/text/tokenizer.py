"""From text to tokens and back: start tokens, spans, labels and the spacing rule."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

from inspector.errors import InspectorError, require_text
from inspector.text.prompt_format import PLAIN, PromptFormat
from inspector.text.prompts import MAX_ANSWER_TOKENS, MAX_PROMPT_TOKENS, Answer, Prompt
from inspector.text.spacing import spaced
from inspector.text.subjects import NO_PROMPT, Span, check_occurrence, find_subject, guess_subject, occurrences, tidy

BROKEN = "\ufffd"  # what decoding gives for part of a character


def repair_offsets(offsets: Sequence[Span], length: int) -> list[Span]:
    """Make tokens cover the text. Some tokenizers leave out spaces, and some give every token zero width."""
    repaired: list[Span] = []
    for index, (start, end) in enumerate(offsets):
        covered = repaired[-1][1] if repaired else 0
        if end <= start:
            following = offsets[index + 1][0] if index + 1 < len(offsets) else length
            end = start if start > covered else max(following, min(start + 1, length))
        repaired.append((min(start, covered), end))
    return repaired


def _token_texts(text: str, offsets: Sequence[Span]) -> list[str]:
    """Each token's text. Tokens that share a character are numbered: `北 (1/2)`, `北 (2/2)`."""
    groups: list[list[Span]] = []
    for span in offsets:
        if groups and span[0] < groups[-1][-1][1]:
            groups[-1].append(span)
        else:
            groups.append([span])
    return [
        f"{text[start:end]} ({number}/{len(group)})" if len(group) > 1 else text[start:end]
        for group in groups
        for number, (start, end) in enumerate(group, 1)
    ]


class Tokenizer:
    def __init__(self, backend: Any, context: int) -> None:
        self.backend = backend
        self.context = context
        self.format = PLAIN
        self._edited_subjects: frozenset[str] = frozenset()
        self.stated_length = backend.model_max_length
        backend.model_max_length = int(1e30)  # lengths are checked here, with better messages than its warning
        first_ids = backend("a")["input_ids"]
        self.adds_start = first_ids[0] != self.encode("a")[0]
        candidates = (first_ids[0] if self.adds_start else None, backend.bos_token_id, backend.eos_token_id)
        self.start_id: int = next((token for token in candidates if token is not None), self.encode("\n.")[0])

    def using(self, prompt_format: PromptFormat, edited_subjects: Iterable[str] = ()) -> Self:
        """The same tokenizer, for prompts in this format to a model in which these subjects are edited."""
        bound = copy.copy(self)
        bound.format = prompt_format
        bound._edited_subjects = frozenset(edited_subjects)
        return bound

    @property
    def definition(self) -> object:
        """Its vocabulary and all its rules, as plain values."""
        return self.backend.backend_tokenizer.to_str() if self.backend.is_fast else self.backend.get_vocab()

    @property
    def opening_ids(self) -> list[int]:
        """The tokens that stand before every prompt in its format."""
        prefix = self._template_ids(self.format.prefix)
        wants_start = self.adds_start or self.format.start_token
        return [self.start_id, *prefix] if wants_start and prefix[:1] != [self.start_id] else prefix

    @property
    def room(self) -> int:
        """The tokens of the context that its format's prefix and suffix leave."""
        return self.context - len(self._template_ids(self.format.prefix)) - len(self._template_ids(self.format.suffix))

    def _encode(self, text: str | list[str], **options: bool) -> Any:
        # A special token's spelling in a user's text is only text.
        return self.backend(text, add_special_tokens=False, split_special_tokens=True, **options)

    def encode(self, text: str) -> list[int]:
        ids: list[int] = self._encode(text)["input_ids"]
        return ids

    def encode_with_offsets(self, text: str) -> tuple[list[int], list[Span]]:
        encoding = self._encode(text, return_offsets_mapping=True)
        return encoding["input_ids"], repair_offsets(encoding["offset_mapping"], len(text))

    def encode_joined(self, context: str, endings: Sequence[str]) -> tuple[list[int], list[list[int]]]:
        """The tokens of a context, and of each ending as it follows that context."""
        first, *wholes = self._encode([context, *(context + ending for ending in endings)])["input_ids"]
        # Where a token spans the join, the context keeps its tokens and the ending gets its own.
        encoded = []
        for whole, ending in zip(wholes, endings, strict=True):
            added = whole[len(first) :]
            joins_cleanly = whole[: len(first)] == first and added
            encoded.append(added if joins_cleanly else self.encode(ending))
        return first, encoded

    def decode(self, ids: Sequence[int]) -> str:
        text: str = self.backend.decode(list(ids), clean_up_tokenization_spaces=False)
        return text

    def continuation(self, context: Sequence[int], ids: Sequence[int]) -> str:
        """The text that `ids` add to `context`. Decoding them alone can lose a leading space."""
        tail = context[-4:]
        return self.decode([*tail, *ids])[len(self.decode(tail)) :]

    def prompt(self, text: str, subject: str | Span | None = None, occurrence: int | None = None) -> Prompt:
        """Tokenize a prompt about a subject, given as words or characters. Without one, it is guessed."""
        given = text
        text = tidy(given)
        check_occurrence(subject, occurrence)
        if not isinstance(subject, tuple | None):
            require_text("The subject", subject)
            subject = find_subject(text, subject, occurrence)
        elif subject:
            start, end = subject
            if not (0 <= start < len(text) and start < end <= len(given)):
                raise InspectorError(f"The prompt has no characters from {start} to {end} to be its subject.")
            subject = start, min(end, len(text))  # it may end in a space that was dropped
        chars = subject or guess_subject(text)
        prompt = replace(self.free_prompt(text), subject_chars=chars, subject_guessed=subject is None)
        # Position 0 is an attention sink: a subject that ends there cannot be traced, and editing it ruins the model.
        ends_at_sink = chars is not None and prompt.subject_span[1] == 1
        return self.behind_start(prompt) if ends_at_sink else prompt

    def free_prompt(self, text: str) -> Prompt:
        """Tokenize a prompt with no subject of its own. If an edited subject opens it, it gets that edit's tokens."""
        prompt = self._tokenize(tidy(text))
        if self.format.prefix and prompt.ids[0] == self.start_id:  # the prefix brings its own
            return prompt
        if self.adds_start or self.format.start_token or self._opens_with_edited_subject(prompt):
            return self.behind_start(prompt)
        return prompt

    def answer(self, prompt: Prompt, text: str) -> Answer:
        text = tidy(text, "The answer")
        if not text.strip():
            raise InspectorError("The answer is empty. Type the words that should follow the prompt.")
        context = prompt.text + prompt.format.suffix
        text = spaced(context, text)
        _, (ids,) = self.encode_joined(context, [text])
        limit = min(MAX_ANSWER_TOKENS, self.context - len(prompt.ids))
        if not 0 < len(ids) <= limit:
            raise InspectorError(f"The answer has {len(ids):,} tokens; it needs between 1 and {limit}.")
        return Answer(text, tuple(ids))

    def behind_start(self, prompt: Prompt) -> Prompt:
        return replace(
            prompt,
            ids=(self.start_id, *prompt.ids),
            tokens=(self.decode([self.start_id]), *prompt.tokens),
            offsets=((0, 0), *prompt.offsets),
            format=replace(prompt.format, start_token=True),
        )

    def _opens_with_edited_subject(self, prompt: Prompt) -> bool:
        """Whether its first token is a whole edited subject."""
        if (opening := prompt.chars_of(0, 0)) is None:
            return False
        letters = opening[1] - opening[0]  # spares thousands of edits a search each
        candidates = (subject for subject in self._edited_subjects if len(subject) == letters)
        return any(opening in occurrences(prompt.text, subject) for subject in candidates)

    def _template_ids(self, text: str) -> list[int]:
        if not text:
            return []
        ids: list[int] = self.backend(text, add_special_tokens=False, split_special_tokens=False)["input_ids"]
        return ids

    def _tokenize(self, text: str) -> Prompt:
        """Between the format's prefix and suffix, and without a start token."""
        ids, offsets = self.encode_with_offsets(text)
        if not text.strip() or not ids:
            raise InspectorError(NO_PROMPT)
        before = self._template_ids(self.format.prefix)
        after = self._template_ids(self.format.suffix)
        limit = min(MAX_PROMPT_TOKENS, self.room - 2)  # for a start token and an answer
        if len(ids) > limit:
            raise InspectorError(f"The prompt has {len(ids):,} tokens; the limit is {limit}.")
        return Prompt(
            text,
            ids=(*before, *ids, *after),
            tokens=(*self._labels(before), *_token_texts(text, offsets), *self._labels(after)),
            offsets=(*[(0, 0)] * len(before), *offsets, *[(len(text), len(text))] * len(after)),
            format=replace(self.format, start_token=False),
        )

    def _labels(self, ids: Sequence[int]) -> list[str]:
        return [self.decode([token]) for token in ids]
