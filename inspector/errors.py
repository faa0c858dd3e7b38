"""The error that users are meant to read."""

from numbers import Integral, Real


class InspectorError(Exception):
    """A problem with the input or the machine, in plain words and with what to do next."""


def require_range(name: str, value: float, lowest: float, highest: float, whole: bool = True) -> None:
    kind: type = Integral if whole else Real
    if not isinstance(value, kind):
        raise InspectorError(f"{name} must be a {'whole ' * whole}number, not {value!r}.")
    if not lowest <= value <= highest:  # also false for NaN
        raise InspectorError(f"{name} must be between {lowest:,} and {highest:,}, not {value}.")


def require_text(name: str, value: object) -> None:
    if not isinstance(value, str):
        example = f" Put it in quotes: “{value}”." if isinstance(value, Real) else ""
        raise InspectorError(f"{name} must be text, not {type(value).__name__}.{example}")


def first_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0]
