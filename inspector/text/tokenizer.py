"""From text to tokens and back: start tokens, spans, labels and the spacing rule."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from inspector.errors import InspectorError, require_text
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
        text[start:end] + (f" ({number}/{len(group)})" if len(group) > 1 else "")
        for group in groups
        for number, (start, end) in enumerate(group, 1)
    ]


class Tokenizer:
    def __init__(self, backend: Any, context: int) -> None:
        self.backend = backend
        self.context = context
        self.stated_length = backend.model_max_length
        backend.model_max_length = int(1e30)  # lengths are checked here, with better messages than its warning
        first_ids = backend("a")["input_ids"]
        self.adds_start = first_ids[0] != self.encode("a")[0]
        candidates = (first_ids[0] if self.adds_start else None, backend.bos_token_id, backend.eos_token_id)
        self.start_id: int = next((token for token in candidates if token is not None), self.encode("\n.")[0])

    @property
    def definition(self) -> object:
        """Its vocabulary and all its rules, as plain values."""
        return self.backend.backend_tokenizer.to_str() if self.backend.is_fast else self.backend.get_vocab()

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
        return first, [
            (whole[len(first) :] if whole[: len(first)] == first else []) or self.encode(ending)
            for whole, ending in zip(wholes, endings, strict=True)
        ]

    def decode(self, ids: Sequence[int]) -> str:
        text: str = self.backend.decode(list(ids), clean_up_tokenization_spaces=False)
        return text

    def continuation(self, context: Sequence[int], ids: Sequence[int]) -> str:
        """The text that `ids` add to `context`. Decoding them alone can lose a leading space."""
        tail = context[-4:]
        return self.decode([*tail, *ids])[len(self.decode(tail)) :]

    def prompt(
        self, text: str, subject: str | Span | None = None, occurrence: int | None = None, edited: Iterable[str] = ()
    ) -> Prompt:
        """Tokenize a prompt about a subject, given as words or characters. Without one, it is guessed."""
        text = tidy(text)
        check_occurrence(subject, occurrence)
        if not isinstance(subject, tuple | None):
            require_text("The subject", subject)
        chars = find_subject(text, subject, occurrence) if isinstance(subject, str) else subject
        prompt = self.free_prompt(text, edited)
        prompt = replace(prompt, subject_chars=chars or guess_subject(text), subject_guessed=chars is None)
        # Position 0 is an attention sink: a subject that ends there cannot be traced, and editing it ruins the model.
        ends_at_sink = prompt.subject_chars is not None and prompt.subject_span[1] == 1
        return self.behind_start(prompt) if ends_at_sink else prompt

    def free_prompt(self, text: str, edited: Iterable[str] = ()) -> Prompt:
        """Tokenize a prompt with no subject of its own. If an `edited` subject opens it, it gets that edit's tokens."""
        prompt = self._tokenize(tidy(text))
        opening = prompt.chars_of(0, 0)
        letters = opening[1] - opening[0] if opening else 0  # spares thousands of edits a search each
        at_sink = any(len(subject) == letters and opening in occurrences(prompt.text, subject) for subject in edited)
        return self.behind_start(prompt) if self.adds_start or at_sink else prompt

    def answer(self, prompt: Prompt, text: str) -> Answer:
        if not tidy(text, "The answer").strip():
            raise InspectorError("The answer is empty. Type the words that should follow the prompt.")
        text = spaced(prompt.text, tidy(text))
        _, (ids,) = self.encode_joined(prompt.text, [text])
        limit = min(MAX_ANSWER_TOKENS, self.context - len(prompt.ids))
        if not 0 < len(ids) <= limit:
            raise InspectorError(f"The answer has {len(ids):,} tokens; it needs between 1 and {limit}.")
        return Answer(text, tuple(ids))

    def _tokenize(self, text: str) -> Prompt:
        ids, offsets = self.encode_with_offsets(text)
        limit = min(MAX_PROMPT_TOKENS, self.context - 2)
        if not text.strip() or not ids:
            raise InspectorError(NO_PROMPT)
        if len(ids) > limit:
            raise InspectorError(f"The prompt has {len(ids):,} tokens; the limit is {limit}.")
        return Prompt(text, tuple(ids), tuple(_token_texts(text, offsets)), tuple(offsets))

    def behind_start(self, prompt: Prompt) -> Prompt:
        return replace(
            prompt,
            ids=(self.start_id, *prompt.ids),
            tokens=(self.decode([self.start_id]), *prompt.tokens),
            offsets=((0, 0), *prompt.offsets),
        )
