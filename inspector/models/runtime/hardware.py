"""Devices, their memory, and what to do when it runs out."""

import ctypes
import platform
import time
from collections.abc import Callable, Generator

import psutil
import torch

from inspector.errors import InspectorError
from inspector.formatting import format_bytes
from inspector.jobs import mapped
from inspector.models.catalog import SUGGESTIONS, Suggestion

WORKING_MEMORY = 1e9  # bytes that the work needs beside the weights
RELEASE_SECONDS = 1  # how often a job looks for freed memory to give back
SPARE_BYTES = 50e6  # how much of it the job may keep


def choose_device(name: str | None = None) -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name in (None, "auto"):
        return torch.device(next(kind for kind, present in available.items() if present))
    kind, _, index = str(name).lower().partition(":")
    count = torch.cuda.device_count() if kind == "cuda" else 1
    if not available.get(kind) or index not in ("", *map(str, range(count))):
        choices = ", ".join(kind for kind, present in available.items() if present)
        raise InspectorError(f"There is no device “{name}” on this computer. Choose from: {choices}.")
    return torch.device(kind, int(index)) if index else torch.device(kind)


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()


def precision_name(dtype: torch.dtype) -> str:
    names = {torch.float32: "fp32", torch.bfloat16: "bf16", torch.float16: "fp16", torch.float64: "fp64"}
    return names.get(dtype, str(dtype))


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + unused
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    return int(psutil.virtual_memory().available)


def largest_comfortable(free: float, among: tuple[Suggestion, ...] = SUGGESTIONS) -> Suggestion | None:
    """The largest model that leaves as much again, in fp32, for the work."""
    fitting = [model for model in among if 2 * 4 * model.parameters + WORKING_MEMORY <= free]
    return max(fitting, key=lambda model: model.parameters, default=None)


def default_model(device: torch.device) -> str:
    gpt2_sizes = tuple(model for model in SUGGESTIONS if model.label.startswith("gpt2"))
    largest = largest_comfortable(free_bytes(device), gpt2_sizes) if device.type != "cpu" else None
    return (largest or gpt2_sizes[0]).hub_id


def fits(parameters: int, dtype: torch.dtype, device: torch.device) -> bool:
    return 1.1 * parameters * dtype.itemsize + WORKING_MEMORY <= free_bytes(device)


def choose_precision(parameters: int, device: torch.device) -> torch.dtype | None:
    """fp32 wherever it fits, because bf16 visibly moves a trace's cells. None if neither fits."""
    return next((dtype for dtype in (torch.float32, torch.bfloat16) if fits(parameters, dtype, device)), None)


def what_would_fit(device: torch.device) -> str:
    free = free_bytes(device)
    model = largest_comfortable(free)
    advice = f"{model.label} would fit" if model else "close other programs to free some"
    elsewhere = "" if device.type == "cpu" else ", or choose the CPU"
    return f"{format_bytes(free)} is free on the {device_name(device)}: {advice}{elsewhere}."


def is_out_of_memory(error: BaseException) -> bool:
    # The CPU and MPS allocators raise a plain RuntimeError.
    signs = ("can't allocate memory", "not enough memory", "out of memory")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and any(sign in str(error) for sign in signs)
    )


def release_memory() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
    if platform.libc_ver()[0] == "glibc":  # which keeps freed memory, in pieces too small for the next large tensor
        ctypes.CDLL(None).malloc_trim(0)


def chunk_tokens(device: torch.device, width: int) -> int:
    """How many tokens to push through a block at once: cache-sized on a CPU, memory-sized on a GPU."""
    if device.type == "cpu":
        return int(min(max(1536 * 768 // width, 512), 1536))
    bytes_per_token = 4 * width * 48  # measured peak of one block, with room to spare
    return int(min(max(free_bytes(device) / 2 / bytes_per_token, 256), 65_536))


def shrinking[Y, T](
    work: Callable[[int], Generator[Y, None, T]], size: int, device: torch.device, smallest: int = 1
) -> Generator[Y, None, T]:
    """Run `work(size)`, and run it again with half the size for as long as memory runs out."""
    while True:
        try:
            return (yield from work(size))
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        release_memory()  # only here: inside `except`, the traceback still pins the tensors
        if size <= smallest:
            raise InspectorError(f"Memory ran out. Try a shorter text or a smaller model. {what_would_fit(device)}")
        size = max(size // 2, smallest)


class _Releaser:
    """Gives back the freed memory that piles up in a job, but not what every step would have to fetch again."""

    def __init__(self) -> None:
        self._looked = time.monotonic()
        self._needed = 0  # bytes: the most that was held again right after a release
        self._just_released = False

    def __call__[Y](self, step: Y) -> Y:
        if time.monotonic() - self._looked > RELEASE_SECONDS:
            held = psutil.Process().memory_info().rss
            if self._just_released:
                self._needed = max(self._needed, held)
            self._just_released = held > self._needed + SPARE_BYTES
            if self._just_released:
                release_memory()
            self._looked = time.monotonic()
        return step


def within_memory[Y, T](job: Generator[Y, None, T], device: torch.device) -> Generator[Y, None, T]:
    """Run a job that cannot shrink, and say what would fit if memory runs out."""
    guarded = shrinking(lambda _: job, 1, device)
    return mapped(guarded, _Releaser()) if device.type == "cpu" else guarded
