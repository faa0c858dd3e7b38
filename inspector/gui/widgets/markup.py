"""HTML from t-strings, in which users' text stays text."""

from collections.abc import Iterable
from html import escape
from string.templatelib import Interpolation, Template, convert


class Html(str):
    """Markup that is put into other markup as it is."""


def _markup(value: object, format_spec: str) -> str:
    match value:
        case Html():
            return value
        case Template():
            return html(value)
        case Iterable() if not isinstance(value, str):
            return "".join(_markup(part, format_spec) for part in value)
    return escape(format(value, format_spec))


def html(template: Template) -> Html:
    """Every value is escaped, unless it is `Html` or a t-string itself. The parts of a list are joined."""
    parts = []
    for part in template:
        if isinstance(part, Interpolation):
            parts.append(_markup(convert(part.value, part.conversion), part.format_spec))
        else:
            parts.append(part)
    return Html("".join(parts))
