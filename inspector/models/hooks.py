"""Short-lived changes to what a module computes. None may be held across a job's `yield`."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from torch import Tensor, nn


@contextmanager
def replaced_forward(module: nn.Module, forward: Callable[..., Any]) -> Iterator[None]:
    previous = vars(module).get("forward")
    vars(module)["forward"] = forward
    try:
        yield
    finally:
        if previous is None:
            del vars(module)["forward"]
        else:
            vars(module)["forward"] = previous


def changed_output(module: nn.Module, change: Callable[[Tensor, Tensor], Tensor]) -> AbstractContextManager[object]:
    """Replace a module's output by `change(input, output)`. Of several outputs, the first is meant."""

    def hook(_: nn.Module, inputs: tuple[Tensor, ...], output: Any) -> Any:
        if isinstance(output, tuple):
            return change(inputs[0], output[0]), *output[1:]
        return change(inputs[0], output)

    return module.register_forward_hook(hook)


def changed_input(module: nn.Module, change: Callable[[Tensor], Tensor]) -> AbstractContextManager[object]:
    return module.register_forward_pre_hook(lambda _, inputs: (change(inputs[0]), *inputs[1:]))


def only_at(module: nn.Module, computed: Tensor, source: Tensor) -> AbstractContextManager[None]:
    """Run a token-wise module on the `computed` slots alone; slot i gets the output of `computed[source[i]]`.

    This both restores a state from another slot and skips one that nobody reads.
    """
    forward = module.forward

    def selective(x: Tensor) -> Tensor:
        slots = x.reshape(-1, len(source), x.shape[-1])  # [copy, slot, in]
        output: Tensor = forward(slots.index_select(1, computed))
        return output.index_select(1, source).view(*x.shape[:-1], -1)

    return replaced_forward(module, selective)


class _Reached(Exception):  # noqa: N818 - a signal, not an error
    pass


def input_of(module: nn.Module, run: Callable[[], object]) -> Tensor:
    """Call `run` only until it reaches `module`, and return what the module would have been given."""
    captured: list[Tensor] = []

    def stop(x: Tensor, *_: object, **__: object) -> None:
        captured.append(x)
        raise _Reached

    try:
        with replaced_forward(module, stop):
            run()
    except _Reached:
        pass
    return captured[0]
