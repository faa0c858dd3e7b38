"""One item in full: a question with each choice's score, or a text with each token coloured by surprisal."""

import math
from collections.abc import Sequence
from string.templatelib import Template

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QTextBrowser

from inspector.benchmarks import wording
from inspector.benchmarks.items import CONTEXTS
from inspector.benchmarks.results import Result
from inspector.benchmarks.store.store import Store
from inspector.errors import InspectorError
from inspector.gui.style import theme
from inspector.gui.widgets.basic import follow_theme
from inspector.gui.widgets.markup import html

FULL_COLOUR_BITS = 20
_KEPT = t'style="white-space: pre-wrap"'


def _muted(text: str) -> Template:
    return t'<span style="color: {theme.now.muted}">{text}</span>'


def _tinted(text: str, bits: float) -> Template:
    colour = QColor(theme.now.surprise)
    colour.setAlphaF(min(max(bits, 0) / FULL_COLOUR_BITS, 1))
    tint = colour.name(QColor.NameFormat.HexArgb)
    return t'<span style="background-color: {tint}" title="{bits:.1f} bits">{text}</span>'


def _text(result: Result, row: int) -> Template:
    score = result.scores[row]
    (pieces,) = Store().pieces(result.run, [score.position])
    tokens = [_tinted(text, -log_probability / math.log(2)) for text, log_probability in pieces]
    perplexity = wording.number("perplexity", result.columns.perplexities[row])
    figures = _muted(f"Perplexity {perplexity} over {score.tokens:,} tokens.  Surprisal in bits: ")
    scale = [_tinted(f" {bits} ", bits) for bits in range(0, FULL_COLOUR_BITS + 1, 5)]
    return t"<p {_KEPT}><big>{tokens}</big></p><p {_KEPT}>{figures}{scale}</p>"


def _score_cell(value: float, best: float) -> Template:
    number = t"<b>{value:.2f}</b>" if value == best else t"{value:.2f}"
    return t'<td align="right">{number}</td>'


def _choices(result: Result, row: int) -> Template:
    item = result.items[row]
    score = result.scores[row]
    columns = {"log-likelihood": list(score.log_likelihoods)}
    if result.about.kind.has_normalised:
        pairs = zip(score.log_likelihoods, item.choices, strict=True)
        columns["per character"] = [value / len(choice) for value, choice in pairs]
    if score.lengths:
        columns["per token"] = score.merits
    headings = [t'<td align="right">{_muted(name)}</td>' for name in columns]
    rows = [t"<tr><td></td><td></td>{headings}</tr>"]
    for index, choice in enumerate(item.choices):
        mark = "✓" if index == item.answer else ""
        cells = [_score_cell(values[index], max(values)) for values in columns.values()]
        rows.append(t"<tr><td>{mark}</td><td {_KEPT}>{choice}</td>{cells}</tr>")
    return t'<table cellpadding="3">{rows}</table>'


def _question(result: Result, row: int) -> Template:
    item = result.items[row]
    score = result.scores[row]
    parts = []
    if item.context:
        role = _muted("After each beginning: ") if item.rule == CONTEXTS else ""
        parts.append(t"<p {_KEPT}>{role}{item.context}</p>")
    legend = "✓ is the right answer, and bold the model's."
    if score.cut:
        legend += " The prompt was cut to fit."
    parts.append(t"{_choices(result, row)}<p>{_muted(legend)}</p>")
    # With few-shot examples the question would be far down, so the whole prompt follows the scores.
    if lead := result.dataset.prompt(item, score.shots).removesuffix(item.context):
        parts.append(t"<p {_KEPT}><b>The whole prompt</b>\n{_muted(lead)}{item.context}</p>")
    return t"{parts}"


def _item(result: Result, key: str) -> Template:
    row = result.columns.keys.index(key)
    try:
        return _text(result, row) if result.about.is_text else _question(result, row)
    except InspectorError as error:
        return _muted(str(error))


class ItemView(QTextBrowser):
    def __init__(self) -> None:
        super().__init__(openLinks=False)
        self.setAccessibleName("The selected item")
        self._shown: object = None
        self._given: tuple[Sequence[Result], str | None] = (), None
        follow_theme(self, lambda: self.show_item(*self._given))

    def show_item(self, results: Sequence[Result], key: str | None) -> None:
        """The item with this key under each of the results."""
        wanted = [result.run.key for result in results], key, theme.now
        self._given = results, key
        if wanted == self._shown:
            return
        self._shown = wanted
        if key is None:
            self.clear()
            return
        parts: list[Template] = []
        for result in results:
            if parts:
                parts.append(t"<hr>")
            if len(results) > 1:
                parts.append(t"<p><b>{result.run.contestant.label} · {result.about.edition}</b></p>")
            parts.append(_item(result, key))
        self.setHtml(html(t"{parts}"))
