"""Where writing puts a space between a prompt and its answer."""

import re

# Chinese, Japanese, Thai, Lao, Burmese and Khmer put no spaces between words.
_UNSPACED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]"
_NO_SPACE_AFTER = re.compile(rf"""(?:{_UNSPACED}|[(\[{{„‘$€£/@\n]|\w-|(?:^|\s)["'“#]|\b(?:[ldLD]|qu|dell)['’])\Z""")
_NO_SPACE_BEFORE = re.compile(r"[.,;:!?)\]}](?!\w)|['’]s\b")


def spaced(context: str, answer: str) -> str:
    """The one spacing rule: an answer gets one leading space, except where writing has none."""
    answer = answer.strip()
    return answer if _NO_SPACE_AFTER.search(context) or _NO_SPACE_BEFORE.match(answer) else f" {answer}"


def splits_word(before: str, after: str) -> bool:
    """Whether `after` goes on with the last word of `before`."""
    at_the_join = before[-1:], after[:1]
    return all(character.isalnum() and not re.match(_UNSPACED, character) for character in at_the_join)
