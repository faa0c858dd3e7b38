"""Text that the model writes itself. It stands in for Wikipedia, offline and in the model's own languages."""

import math

import numpy as np

from inspector.jobs import Steps
from inspector.models.decoding import Decoding
from inspector.models.generation import next_tokens
from inspector.models.model import LanguageModel
from inspector.models.packed.prefix_tree import Ints
from inspector.models.runtime import hardware
from inspector.storage import cache

CPU_CACHE_BYTES = 330e6  # of keys and values


def sampled_text(model: LanguageModel, rows: int, length: int) -> Steps[Ints]:
    """[row, length] tokens that follow the start token. Call it with the original weights live."""
    key = f"sampled text, {rows} by {length}"
    text = cache.load(model.info.fingerprint, key)
    if text is not None:
        return text
    draws = np.random.RandomState(0).rand(length, rows)  # [step, row]
    decoding = Decoding(sample=True, temperature=1, top_k=0)
    batches: list[Ints] = []

    def sample(batch: int) -> Steps[None]:
        while (done := sum(map(len, batches))) < rows:
            count = min(batch, rows - done)
            starts = [[model.tokenizer.start_id]] * count
            columns = []
            for column in next_tokens(model, starts, decoding, draws[:, done : done + count]):
                columns.append(column)
                yield (done + count * len(columns) / length) / rows
            batches.append(np.array(columns).T)

    room = CPU_CACHE_BYTES if model.device.type == "cpu" else hardware.free_bytes(model.device) / 4
    row_bytes = 2 * length * model.info.layers * model.info.width * model.dtype.itemsize
    fitting = max(int(room // row_bytes), 1)
    batch_count = math.ceil(rows / fitting)
    yield from hardware.shrinking(sample, math.ceil(rows / batch_count), model.device)  # in batches of equal size
    text = np.ascontiguousarray(np.concatenate(batches))
    cache.store(model.info.fingerprint, key, text)
    return text
