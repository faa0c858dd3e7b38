"""Keeping transformers from fetching kernels, which are code, from the hub."""

from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock


def _refuse(name: str, *_: object, **__: object) -> None:
    raise FileNotFoundError(f"The kernel {name} is code from the hub, which is never run here.")


@contextmanager
def no_hub_kernels() -> Iterator[None]:
    """For building a model. `use_kernels=False` is not enough: GPT-Neo and RWKV ask for a kernel regardless."""
    with (
        mock.patch("transformers.integrations.hub_kernels.get_kernel_hub", _refuse),
        mock.patch("kernels.get_kernel", _refuse),
    ):
        yield
