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


ON_DARK = {
    "hidden": ((36, 37, 50), (118, 100, 200), (232, 222, 255)),
    "mlp": ((33, 41, 42), (46, 140, 78), (208, 250, 205)),
    "attention": ((43, 37, 42), (200, 74, 52), (255, 222, 200)),
    "score": ((33, 39, 52), (52, 116, 184), (208, 232, 255)),
    "negative": ((40, 42, 50), (52, 116, 184), (200, 228, 255)),
    "signed": ((40, 42, 50), (196, 96, 48), (255, 220, 184)),
}


def colours(kind: str, shares: Floats, on_dark: bool = False) -> NDArray[np.uint8]:
    """RGB for shares of the scale's top. Negative ones are as pale as none, except on the signed scale."""
    ramps = ON_DARK if on_dark else RAMPS
    stops = list(ramps[kind])
    lowest = 0
    if kind == "signed":
        stops = [*reversed(ramps["negative"][1:]), *stops]
        lowest = -1
    places = np.linspace(lowest, 1, len(stops))
    channels = [np.interp(np.nan_to_num(shares), places, ramp) for ramp in zip(*stops, strict=True)]
    return np.stack(channels, axis=-1).round().astype(np.uint8)
