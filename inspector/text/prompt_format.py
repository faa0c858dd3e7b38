"""What stands around a user's text when a model reads it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PromptFormat:
    """Plain text by default. In a prefix or a suffix, such as a chat template's, special tokens are read as such.

    A start token also comes without being asked for: where the tokenizer adds one, and where a subject would otherwise
    end on position 0, which is an attention sink.
    """

    start_token: bool = False
    prefix: str = ""
    suffix: str = ""


PLAIN = PromptFormat()
