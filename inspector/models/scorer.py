"""Log-probabilities for any number of requests, in batches that share what they can and fit in memory."""

from collections.abc import Iterator, Sequence

from inspector.jobs import Steps, scaled
from inspector.models.likelihood import (
    Completion,
    Floats,
    Prefix,
    common_length,
    packed_log_probabilities,
    partial_pass_works,
    plain_log_probabilities,
)
from inspector.models.model import LanguageModel
from inspector.models.runtime import hardware

LONG_PREFIX = 128  # tokens; a batch ends where its requests stop sharing this many


def _batches(ranked: Sequence[Completion], budget: int) -> Iterator[list[Completion]]:
    """Cut sorted requests into batches that add about `budget` distinct tokens to their first."""
    batch = [ranked[0]]
    tokens = 0
    shared = len(ranked[0].inputs)  # how many tokens all of the batch begin with
    for request in ranked[1:]:
        common = common_length(batch[-1].inputs, request.inputs)
        tokens += len(request.inputs) - common
        if tokens > budget or common < LONG_PREFIX <= shared - common:
            yield batch
            batch = [request]
            tokens = 0
            shared = len(request.inputs)
        else:
            batch.append(request)
            shared = min(shared, common)
    yield batch


class Scorer:
    """Use one per job: it keeps the keys and values of a few-shot prefix, which belong to one set of weights."""

    def __init__(self, model: LanguageModel, likeliest: bool = False) -> None:
        """With `likeliest`, each log-probability has the id of the likeliest token there beside it."""
        self.model = model
        self._likeliest = likeliest
        self._prefix = Prefix()
        self._budget = hardware.chunk_tokens(model.device, model.info.width)

    def score(self, requests: Sequence[Completion]) -> Steps[list[Floats]]:
        """The log-probability of each token of each continuation. Equal requests get exactly equal values."""
        if not requests:
            return []
        known: dict[Completion, Floats] = {}
        distinct = sorted(set(requests), key=lambda request: request.inputs)

        def work(budget: int) -> Steps[None]:
            self._budget = budget
            for batch in _batches([request for request in distinct if request not in known], budget):
                if partial_pass_works(self.model):
                    steps = packed_log_probabilities(self.model, batch, self._prefix, self._likeliest)
                else:
                    steps = plain_log_probabilities(self.model, batch, self._likeliest)
                values = yield from scaled(steps, len(known) / len(distinct), len(batch) / len(distinct))
                known.update(zip(batch, values, strict=True))

        yield from hardware.shrinking(work, self._budget, self.model.device)
        return [known[request] for request in requests]
