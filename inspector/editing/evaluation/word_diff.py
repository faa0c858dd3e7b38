"""Which words differ between two generations."""

import re
from difflib import SequenceMatcher

type Marked = list[tuple[str, bool]]  # pieces of a text, and whether each differs

MIN_SHARED_WORDS = 3


def mark_differences(before: str, after: str) -> tuple[Marked, Marked]:
    old, new = (re.findall(r"\s*(?:\w+|[^\w\s])|\s+", text) for text in (before, after))
    marked_old: Marked = []
    marked_new: Marked = []
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        # A stray comma or "the" that two different sentences share is no agreement.
        at_an_end = old_start == new_start == 0 or old_end == len(old)
        same = tag == "equal" and (at_an_end or old_end - old_start >= MIN_SHARED_WORDS)
        _add(marked_old, "".join(old[old_start:old_end]), differs=not same)
        _add(marked_new, "".join(new[new_start:new_end]), differs=not same)
    return marked_old, marked_new


def _add(pieces: Marked, text: str, differs: bool) -> None:
    continues_a_mark = bool(pieces) and pieces[-1][1]
    if differs and text.startswith(" ") and not continues_a_mark:
        pieces.append((" ", False))  # a mark begins with the word, not with the space before it
        text = text[1:]
    pieces.append((text, differs))
