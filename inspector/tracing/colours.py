"""How a grid is coloured, in the window and in the terminal alike."""

import numpy as np
from numpy.typing import NDArray

from inspector.tracing.results import Floats

# From no effect to the strongest: purple, green and red, as in the paper.
RAMPS = {
    "hidden": ((250, 249, 253), (158, 148, 205), (63, 0, 125)),
    "mlp": ((247, 252, 246), (108, 192, 116), (0, 75, 30)),
    "attention": ((255, 248, 245), (248, 112, 80), (112, 0, 14)),
    "score": ((246, 250, 255), (112, 170, 216), (8, 52, 112)),  # how well edits work
    "negative": ((247, 247, 247), (103, 169, 207), (5, 48, 97)),
    "signed": ((247, 247, 247), (239, 138, 98), (103, 0, 31)),  # with the one above for values under zero
}


def colours(kind: str, shares: Floats) -> NDArray[np.uint8]:
    """RGB for shares of the scale's top. Negative ones are as pale as none, except on the signed scale."""
    stops = (*RAMPS["negative"][:0:-1], *RAMPS[kind]) if kind == "signed" else RAMPS[kind]
    places = np.linspace(-1 if kind == "signed" else 0, 1, len(stops))
    channels = [np.interp(np.nan_to_num(shares), places, ramp) for ramp in zip(*stops, strict=True)]
    return np.stack(channels, axis=-1).round().astype(np.uint8)
