"""Every long job is a generator: it yields progress, returns its result, and is cancelled by closing it.

A job holds no hook, grad mode or half-made change across a `yield`, so other jobs may run in between.
"""

import threading
from collections.abc import Callable, Generator
from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import dataclass
from typing import Any

POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Progress:
    message: str
    fraction: float | None = None  # of the current stage; None where its length is unknown
    partial: object = None  # the result so far, when there is something new to show
    warning: str = ""  # what went wrong without ending the job


class JobResult:
    """What a job returns. Once the engine has run it, `provenance` says which weights and request made it."""

    provenance: Any = None


type Job[T] = Generator[Progress, None, T]
type Steps[T] = Generator[float, None, T]  # a part of a job, which yields only the fraction done


def finish[T](job: Generator[object, None, T], on_progress: Callable[[Progress], None] | None = None) -> T:
    """Run a job to its end and return its result."""
    with closing(job):
        while True:
            try:
                progress = next(job)
            except StopIteration as end:
                result: T = end.value
                return result
            if on_progress and isinstance(progress, Progress):
                on_progress(progress)


def as_job[T](call: Callable[[], T | Job[T]]) -> Job[T]:
    """A job that makes the call, and goes on with the job that it returns, if it returns one."""
    result = call()
    return (yield from result) if isinstance(result, Generator) else result


def mapped[A, T, B](job: Generator[A, None, T], change: Callable[[A], B]) -> Generator[B, None, T]:
    """The same job, with `change` applied to what it yields."""
    with closing(job):
        while True:
            try:
                step = next(job)
            except StopIteration as end:
                result: T = end.value
                return result
            yield change(step)


def scaled[T](steps: Steps[T], start: float, share: float) -> Steps[T]:
    """`steps` as the part of a whole that begins at fraction `start` and makes up `share` of it."""
    return mapped(steps, lambda fraction: start + share * fraction)


def labelled[T](steps: Steps[T], message: str, start: float = 0.0, share: float = 1.0) -> Job[T]:
    return mapped(scaled(steps, start, share), lambda fraction: Progress(message, fraction))


def retold[T](job: Job[T], title: str, fraction: float) -> Job[T]:
    """A job as one item of many: its messages go behind `title`, and its fractions and partial results are dropped."""
    return mapped(job, lambda step: Progress(f"{title}: {step.message}", fraction, warning=step.warning))


def in_background[T](call: Callable[[], T], progress: Callable[[], Progress]) -> Job[T]:
    """Wait for a call that has no steps, such as a download, in a thread that can be left behind on cancelling."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="background", daemon=True).start()
    while not wait([future], POLL_SECONDS).done:
        yield progress()
    return future.result()
