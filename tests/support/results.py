"""Comparing results of any kind."""

import dataclasses
from collections.abc import Mapping

import numpy as np

CLOCKS = {"seconds", "started", "date"}  # the fields that differ from one run to the next


def contents(value):
    """Everything in a result, as values that can be compared exactly."""
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.name not in CLOCKS]
        return type(value), {name: contents(getattr(value, name)) for name in names}
    if isinstance(value, np.ndarray):
        return value.shape, value.tolist() if value.dtype.kind in "OU" else value.tobytes()
    if isinstance(value, Mapping):
        return {key: contents(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [contents(part) for part in value]
    return repr(value)  # so that NaN equals NaN
