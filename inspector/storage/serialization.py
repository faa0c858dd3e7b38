"""The one way between typed values and JSON, so that a damaged file is refused when it is read, not when it is used."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import cache, partial
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, Union, get_args, get_origin

if TYPE_CHECKING:
    import cattrs

# What reading well-formed JSON of the wrong shape can raise.
MISSHAPEN = ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError

_tagged: dict[type, tuple[Callable[[Any], object], Callable[[Any], object]]] = {}


def register[T](base: type[T], to_plain: Callable[[T], object], from_plain: Callable[[Any], T]) -> None:
    """For a class whose subclasses are told apart by a name."""
    _tagged[base] = to_plain, from_plain
    _converter.cache_clear()


def _is_array(kind: Any) -> bool:
    while hasattr(kind, "__value__") or get_origin(kind):  # through aliases
        kind = get_origin(kind) or kind.__value__
    return getattr(kind, "__name__", "") == "ndarray"


def _beside_text(kind: Any) -> Any:
    """The X of `str | X` or `str | X | None`, if JSON has X as a list or an object."""
    members = set(get_args(kind)) - {NoneType} if get_origin(kind) in (Union, UnionType) else set()
    others = members - {str}
    return others.pop() if str in members and len(others) == 1 and not others & {int, float, bool} else None


def _text(value: object, _: object = None) -> str:
    """Half a character is refused, but for the kind in which Python keeps a file name that is not UTF-8."""
    if not isinstance(value, str):
        raise TypeError(value)
    value.encode(errors="surrogateescape")
    return value


def _text_or_other(value: object, kind: Any) -> object:
    if value is None and NoneType in get_args(kind):
        return None
    return _text(value) if isinstance(value, str) else typed(value, _beside_text(kind))


def _derives_from(base: type, kind: Any) -> bool:
    """Also with type arguments, as `Request[Any]` has."""
    kind = get_origin(kind) or kind
    return isinstance(kind, type) and issubclass(kind, base)


def _without_type(read: Callable[[Any], Any]) -> Callable[[Any, type], Any]:
    return lambda value, _: read(value)


@cache
def _converter() -> "cattrs.Converter":
    import numpy as np
    from cattrs.preconf.json import make_converter

    converter = make_converter(unstruct_collection_overrides={Sequence: list}, detailed_validation=False)
    converter.register_unstructure_hook_func(_is_array, lambda array: np.ma.masked_invalid(array).tolist())
    converter.register_structure_hook_func(_is_array, lambda values, _: np.array(values, dtype=float))
    converter.register_structure_hook(str, _text)
    converter.register_structure_hook(StrEnum, lambda value, kind: kind(value))  # or it would count as plain text
    converter.register_structure_hook_func(lambda kind: _beside_text(kind) is not None, _text_or_other)
    for base, (to_plain, from_plain) in _tagged.items():
        converter.register_unstructure_hook_func(partial(_derives_from, base), to_plain)
        converter.register_structure_hook_func(partial(_derives_from, base), _without_type(from_plain))
    return converter


def typed[T](value: object, kind: type[T]) -> T:
    """Raises one of `MISSHAPEN` if it does not fit."""
    return _converter().structure(value, kind)


def plain(value: object) -> Any:
    return _converter().unstructure(value)
