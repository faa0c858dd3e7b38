"""How a grid is coloured, in the window and in the terminal alike."""

import numpy as np
from numpy.typing import NDArray

from inspector.tracing.results import Floats, Trace

# From no effect to the strongest: purple, green and red, as in the paper.
RAMPS = {
    "hidden": ((250, 249, 253), (158, 148, 205), (63, 0, 125)),
    "mlp": ((247, 252, 246), (108, 192, 116), (0, 75, 30)),
    "attention": ((255, 248, 245), (248, 112, 80), (112, 0, 14)),
    "score": ((246, 250, 255), (112, 170, 216), (8, 52, 112)),  # how well edits work
}


def scale_top(trace: Trace, kind: str) -> float:
    """The effect that gets the darkest colour. The floor keeps a grid with nothing in it pale."""
    return max(float(np.nan_to_num(trace.grids[kind].effect).max()), 0.25 * trace.p_clean, 1e-4)


def colours(kind: str, shares: Floats) -> NDArray[np.uint8]:
    """RGB for shares of the scale's top. Negative effects are as pale as none."""
    channels = [np.interp(np.nan_to_num(shares), (0, 0.5, 1), ramp) for ramp in zip(*RAMPS[kind], strict=True)]
    return np.stack(channels, axis=-1).round().astype(np.uint8)
