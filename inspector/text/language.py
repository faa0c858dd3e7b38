"""Telling whether a text is clearly German or clearly English, by its common words."""

import re
from collections import Counter
from collections.abc import Mapping

from inspector.errors import InspectorError

LANGUAGES = {"en": "English", "de": "German"}  # that have prompts and a starter pack; data may be in any

_ENGLISH = """and are at be by did does for from has have he how is it not of she that the they this to we were what
    when where which who why with you""".split()
_GERMAN = """aber antwort auch auf aus bei das ein eine einem einen einer frage für gibt habe haben heißt heute ich im
    ist kein keine mit nach nicht noch oder sich sie sind und viele vom von wann warum welche welcher welches wer werden
    wir wird wo wurde zu zum zur""".split()
# Common in French, Dutch or Danish too. Like umlauts, they count only beside the words above.
_ALSO_GERMAN = "dem den der des die du er es hat ins wie".split()
_TITLE_ARTICLE = re.compile(r"(?<=[a-z] )(?:Das|Der|Die|Eine?)\b")  # as in “the author of Das Kapital”
MIN_SHARE = 0.04  # of a text's words; a few names and quotations stay below it
UNCLEAR = "The language could not be told, so the data counts as English. State it if it is another."


def clear_language(text: str, at_least: int = 2) -> str | None:
    """The code of English or German if `at_least` words speak for it and few against it, and otherwise None."""
    words = Counter(re.findall(r"[^\W\d_]+", _TITLE_ARTICLE.sub("", text[:20_000]).lower()))
    english = sum(words[word] for word in _ENGLISH)
    only_german = sum(words[word] for word in _GERMAN)
    maybe_german = sum(count for word, count in words.items() if word in _ALSO_GERMAN or set(word) & set("äöüß"))
    german = only_german + maybe_german
    enough = MIN_SHARE * words.total()
    if only_german > enough and german >= max(at_least, 2 * english):
        return "de"
    if english > enough and english >= max(at_least, 2 * only_german):
        return "en"
    return None


def language_of(texts: Mapping[str, str], stated: str | None) -> tuple[str, list[str]]:
    """The language of several named texts, with a note if it is a guess. One score over two would describe neither."""
    if stated:
        return stated, []
    clear = {language: name for name, text in texts.items() if (language := clear_language(text, at_least=5))}
    if len(clear) > 1:
        found = " and ".join(f"{name} is {LANGUAGES[language]}" for language, name in clear.items())
        raise InspectorError(f"{found}. Score them separately, or state one language for all.")
    guess = next(iter(clear), None) or clear_language(" ".join(text[:2000] for text in texts.values()))
    if guess is None:
        return "en", [UNCLEAR]
    return guess, [f"The language was taken to be {LANGUAGES[guess]}."]


def language_name(code: str) -> str:
    return LANGUAGES.get(code, code)


def language_code(typed: str) -> str:
    """The language of a code such as fr, DE or pt_BR. Its region changes nothing here."""
    match = re.fullmatch(r"([a-z]{2,3})([-_][a-z0-9]{2,8})*", str(typed).strip().lower())
    if not match:
        raise InspectorError(f"There is no language “{typed}”. Give its code, such as en, de or fr.")
    return {"eng": "en", "deu": "de", "ger": "de"}.get(match[1], match[1])
