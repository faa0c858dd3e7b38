"""Typed values from and to JSON, so that a damaged file is refused when it is read, not when it is used."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, get_origin

import numpy as np

if TYPE_CHECKING:
    import cattrs


# What reading well-formed JSON of the wrong shape can raise.
MISSHAPEN = ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError


def _is_array(kind: Any) -> bool:
    return (
        get_origin(getattr(kind, "__value__", kind)) is np.ndarray
        or getattr(get_origin(kind), "__name__", "") == "NDArray"
    )


def _text(value: object, _: object) -> str:
    """Half a character is refused, but for the kind in which Python keeps a file name that is not UTF-8."""
    if not isinstance(value, str):
        raise TypeError(value)
    value.encode(errors="surrogateescape")
    return value


@cache
def _converter() -> "cattrs.Converter":
    from cattrs.preconf.json import make_converter

    converter = make_converter(unstruct_collection_overrides={Sequence: list}, detailed_validation=False)
    converter.register_unstructure_hook_func(_is_array, lambda array: np.ma.masked_invalid(array).tolist())
    converter.register_structure_hook_func(_is_array, lambda values, _: np.array(values, dtype=float))
    converter.register_structure_hook(str, _text)
    return converter


def typed[T](value: object, kind: type[T]) -> T:
    """Raises one of `MISSHAPEN` if it does not fit."""
    return _converter().structure(value, kind)


def plain(value: object) -> object:
    return _converter().unstructure(value)
