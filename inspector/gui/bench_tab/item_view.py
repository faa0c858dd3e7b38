"""One item in full: a question with each choice's score, or a text with each token coloured by surprisal."""

import html
import math
from collections.abc import Sequence

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QTextBrowser

from inspector.benchmarks import wording
from inspector.benchmarks.items import CONTEXTS
from inspector.benchmarks.results import Result
from inspector.benchmarks.store.store import Store
from inspector.errors import InspectorError
from inspector.gui.style import theme
from inspector.gui.widgets.basic import follow_theme

FULL_COLOUR_BITS = 20
_KEPT = 'style="white-space: pre-wrap"'


def _muted(text: str) -> str:
    return f'<span style="color: {theme.now.muted}">{html.escape(text)}</span>'


def _tinted(text: str, bits: float) -> str:
    colour = QColor(theme.now.surprise)
    colour.setAlphaF(min(max(bits, 0) / FULL_COLOUR_BITS, 1))
    tint = colour.name(QColor.NameFormat.HexArgb)
    return f'<span style="background-color: {tint}" title="{bits:.1f} bits">{html.escape(text)}</span>'


def _text(result: Result, row: int) -> str:
    score = result.scores[row]
    (pieces,) = Store().pieces(result.run, [score.position])
    tokens = "".join(_tinted(text, -value / math.log(2)) for text, value in pieces)
    figures = (
        f"Perplexity {wording.number('perplexity', result.columns.perplexities[row])} over {score.tokens:,} tokens.  "
    )
    scale = "".join(_tinted(f" {bits} ", bits) for bits in range(0, FULL_COLOUR_BITS + 1, 5))
    return f"<p {_KEPT}><big>{tokens}</big></p><p {_KEPT}>{_muted(figures + 'Surprisal in bits: ')}{scale}</p>"


def _question(result: Result, row: int) -> str:
    item, score = result.items[row], result.scores[row]
    scores = {"log-likelihood": list(score.log_likelihoods)}
    if result.about.kind == "questions":
        scores["per character"] = [
            value / len(text) for value, text in zip(score.log_likelihoods, item.choices, strict=True)
        ]
    if score.lengths:
        scores["per token"] = score.merits
    lines = ["<td></td><td></td>" + "".join(f'<td align="right">{_muted(name)}</td>' for name in scores)]
    for index, choice in enumerate(item.choices):
        cells = (
            ("<b>{:.2f}</b>" if values[index] == max(values) else "{:.2f}").format(values[index])
            for values in scores.values()
        )
        lines.append(
            f"<td>{'✓' * (index == item.answer)}</td><td {_KEPT}>{html.escape(choice)}</td>"
            + "".join(f'<td align="right">{cell}</td>' for cell in cells)
        )
    table = '<table cellpadding="3">' + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"
    legend = _muted("✓ is the right answer, and bold the model's." + " The prompt was cut to fit." * score.cut)
    lead = result.dataset.prompt(item, score.shots).removesuffix(item.context)
    # With few-shot examples the question would be far down, so the whole prompt follows the scores.
    whole = f"<p {_KEPT}><b>The whole prompt</b>\n{_muted(lead)}{html.escape(item.context)}</p>" if lead else ""
    asked = _muted("After each beginning: ") * (item.rule == CONTEXTS) + html.escape(item.context)
    return f"<p {_KEPT}>{asked}</p>" * bool(item.context) + f"{table}<p>{legend}</p>{whole}"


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
        self._shown, parts = wanted, []
        for result in results if key is not None else ():
            title = f"{result.run.contestant.label} · {result.about.edition}"
            try:
                body = (_text if result.about.is_text else _question)(result, result.columns.keys.index(str(key)))
            except InspectorError as error:
                body = _muted(str(error))
            parts.append(f"<p><b>{html.escape(title)}</b></p>" * (len(results) > 1) + body)
        self.setHtml("<hr>".join(parts))
