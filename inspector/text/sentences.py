"""Cutting text into sentences, whether it is hard-wrapped, in paragraphs, or one to a line."""

import math
import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby, pairwise
from typing import Any, NamedTuple

WINDOW = 3000  # characters given to the splitter at once; its time grows with the square
# Lines are taken as they are if splitting would add no more than this share, and there are enough to tell.
ONE_PER_LINE = 0.15
MIN_LINES = 4

_ENDS = re.compile(r"""[.!?…:]["'”“’‘»«)\]]*$""")
_MAY_SPLIT = re.compile(r"[.!?…]\S*\s")
_STOP_INSIDE = re.compile(r"""[^\W\d]{4}[.!?]["'”“’»«)]*\s+\S""")  # after a word too long to be “Dr.” or “U.S.”
# Full stops that pysbd takes for a sentence's end: German ordinals after an article, and references before a number.
_NO_END = re.compile(
    r"\b(?:am|im|vom|zum|zur|beim|ins|de[mnrs]|die|das|(?:sein|ihr|ein)e[mnrs]?|ihr|sein) \d{1,3}\.(?= )"
    r"|\b(?:Abs|Art|Az|Bd|Kap|Ziff|Abb|Tab|S|Fig|Vol|pp?)\.(?=\s\d)|\b(?:Mio|Mrd|Tsd|inkl|sog|approx)\.",
    re.IGNORECASE,
)


@cache
def _segmenter(language: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # its patterns have escapes that Python now warns about
        import pysbd
    return pysbd.Segmenter(language if language in pysbd.languages.LANGUAGE_CODES else "en")


def _starts(text: str, language: str) -> Iterator[int]:
    """Where sentences after the first begin. Only positions are taken from pysbd, so that it can lose no text."""
    masked = _NO_END.sub(lambda match: match[0][:-1] + "_", text)
    position = 0
    for segment in _segmenter(language).processor(masked).process():
        sentence = segment.strip()
        start = masked.find(sentence, position)
        if start < 0:
            continue
        position = start + len(sentence)
        if closing := re.match(r"""["'”“’»«)\].,]+(?:\s+|$)""", sentence):  # belongs to the sentence before
            start += closing.end()
        follows_space = 0 < start < len(text) and text[start - 1].isspace()
        if follows_space and (text.islower() or not text[start].islower()):
            yield start


def _split(paragraph: str, language: str) -> list[str]:
    cuts = [0]
    offset = 0
    while _MAY_SPLIT.search(window := paragraph[offset : offset + WINDOW]) or offset + WINDOW < len(paragraph):
        found = [offset + start for start in _starts(window, language)]
        cuts += found
        if offset + WINDOW >= len(paragraph):
            break
        offset = found[-1] if found else offset + WINDOW
    pieces = (paragraph[start:end].strip() for start, end in pairwise([*cuts, len(paragraph)]))
    return [piece for piece in pieces if piece]


def _share(flags: Sequence[object]) -> float:
    return sum(map(bool, flags)) / max(len(flags), 1)


def _starts_small(line: str) -> bool:
    """Names such as eBay and iPhone do not count."""
    return line[0].islower() and not line[1:2].isupper()


def _is_prose(lines: list[str]) -> bool:
    """Whether sentences run on from line to line. Headlines or utterances of equal length look wrapped too."""
    paragraphs = [list(group) for filled, group in groupby(lines, bool) if filled]
    blocks = [paragraph for paragraph in paragraphs if len(paragraph) > 1]
    filled_lines = [line for block in blocks for line in block]
    # Prose comes to a stop, so few of its lines stand after their paragraph's last one.
    unfinished = 0
    for block in blocks:
        stops = (count for count, line in enumerate(reversed(block)) if _ENDS.search(line) or _MAY_SPLIT.search(line))
        unfinished += next(stops, len(block))
    stops_inside = _share([_STOP_INSIDE.search(line) for line in filled_lines])
    if unfinished > (0.5 if stops_inside >= 0.2 else 0.1) * len(filled_lines):
        return False
    openings = [block[0] for block in blocks]
    continuations: list[str] = []
    for block in blocks:
        for line, following in pairwise(block):
            if _ENDS.search(line):
                openings.append(following)
            else:
                continuations.append(following)
    runs_on = _share(list(map(_starts_small, continuations))) >= 0.25
    # A small letter shows that a sentence goes on only where sentences begin with capitals.
    has_capitals = _share(list(map(_starts_small, openings))) < 0.5
    return stops_inside >= 1 / 3 or (runs_on and (has_capitals or stops_inside >= 0.2))


def _unwrapped(lines: list[str], language: str) -> list[str] | None:
    """The paragraphs of hard-wrapped text, or None if its lines were not broken to fit a width."""
    breaks = [(line, following) for line, following in pairwise(lines) if line and following]
    if not breaks:
        return None
    width = sorted(len(line) for line, _ in breaks)[len(breaks) * 9 // 10]

    def is_full(line: str, following: str) -> bool:
        return len(line) + 1 + len(following.split()[0]) > 0.8 * width

    full = [line for line, following in breaks if is_full(line, following)]
    in_sentence = sum(not _ENDS.search(line) for line in full) / len(breaks)
    is_wrapped = in_sentence >= (0.25 if len(full) >= 0.9 * len(breaks) else 0.5)
    if not (is_wrapped and _is_prose(lines)):
        return None
    paragraphs: list[list[str]] = []
    for previous, line in pairwise(["", *lines]):
        if previous and line and (is_full(previous, line) or line[0].islower()):
            in_word = re.search(r"\w-$", previous) and not re.match(r"(und|oder|bzw|and|or)\b", line)
            if in_word and language == "de" and line[0].islower():  # a German compound would go on with a capital
                paragraphs[-1][-1] = paragraphs[-1][-1].removesuffix("-")
            paragraphs[-1].append(line if in_word else f" {line}")
        elif line:
            paragraphs.append([line])
    return ["".join(parts) for parts in paragraphs]


def _is_one_per_line(lines: list[str], language: str) -> bool:
    sample = lines[:: max(len(lines) // 200, 1)]
    extra = sum(len(_split(line[:WINDOW], language)) - 1 for line in sample)
    return len(lines) >= MIN_LINES and extra <= math.ceil(ONE_PER_LINE * len(sample))


class Cut(NamedTuple):
    sentences: Iterator[str]  # cut as they are asked for
    note: str  # says how


def _how_cut(plain: bool, by_line: bool, wrapped: int, files: int) -> str:
    lines = "Each line is one item." if by_line else "Each line was cut into sentences."
    if not wrapped:
        return lines
    rejoined = "were rejoined into paragraphs and cut into sentences."
    if not plain:
        return f"Wrapped lines {rejoined}"
    return f"In {wrapped:,} of {files:,} files, wrapped lines {rejoined} In the others, {lines.lower()}"


def cut_sentences(texts: Sequence[str], language: str, how: str = "auto") -> Cut:
    """The sentences of several files. Whether they have one to a line is decided for all of them together."""
    files = [[line.strip() for line in re.split(r"\r\n?|\n", unicodedata.normalize("NFC", text))] for text in texts]
    wrapped = [None if how == "lines" else _unwrapped(lines, language) for lines in files]
    plain_files = [lines for lines, paragraphs in zip(files, wrapped, strict=True) if not paragraphs]
    plain = [line for lines in plain_files for line in lines if line]
    by_line = how == "lines" or (how == "auto" and _is_one_per_line(plain, language))

    def sentences() -> Iterator[str]:
        for lines, paragraphs in zip(files, wrapped, strict=True):
            if by_line and not paragraphs:
                yield from filter(None, lines)
            else:
                for piece in filter(None, paragraphs or lines):
                    yield from _split(piece, language)

    return Cut(sentences(), _how_cut(bool(plain), by_line, sum(map(bool, wrapped)), len(files)))
