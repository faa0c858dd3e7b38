"""Severed traces, as the paper's three bars for each layer."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QComboBox

from inspector.engine.requests.tracing import SeveredRequest
from inspector.gui.core.session import Session
from inspector.gui.style import theme
from inspector.gui.trace_tab.page import AutoRunPage
from inspector.gui.trace_tab.settings import TraceSettingsPanel
from inspector.gui.widgets.basic import hint, label
from inspector.gui.widgets.figure import remembered
from inspector.gui.widgets.plot import StaticPlot
from inspector.text.prompts import Prompt
from inspector.tracing.results import PATH_TITLES, PATHS, Floats, Severed
from inspector.tracing.roles import token_labels
from inspector.tracing.summary import describe_severed, unfinished
from inspector.workspace import from_results
from inspector.workspace.entries import Entry

MAX_LAYER_LABELS = 24
ROUND_STEPS = [digit * 10.0**power for power in range(-5, 1) for digit in (1, 2, 5)]


def _percent_ticks(low: float, high: float) -> list[tuple[float, str]]:
    """About six, at round values."""
    step = next(step for step in ROUND_STEPS if 6 * step >= high - low)
    ticks = np.arange(np.ceil(low / step), high / step + 0.5) * step
    return [(tick, f"{100 * tick:zg}%") for tick in ticks]


class PathBars(StaticPlot):
    def __init__(self) -> None:
        super().__init__("Indirect effect by layer, with nothing, attention or MLPs severed")
        self.getAxis("bottom").setLabel("layer at which the hidden state is restored")
        self.getAxis("left").setLabel("indirect effect")
        self._legend = self.addLegend(offset=(-10, 2), colCount=len(PATHS))
        self.bars: dict[str, Any] = {}

    @remembered
    def show_paths(self, paths: Mapping[str, tuple[Floats, Floats]]) -> None:
        """Each path's values, and how far their whiskers reach."""
        self.clear()
        self._legend.setLabelTextColor(theme.now.text)
        self._legend.setLabelTextSize(f"{self.font().pointSize()}pt")
        self.records = [
            {"path": PATH_TITLES[path], "layer": layer, "indirect effect": float(value), "whisker": float(reach)}
            for path in PATHS
            for layer, (value, reach) in enumerate(zip(*paths[path], strict=True))
        ]
        values, spread = np.nan_to_num(np.array([paths[path] for path in PATHS])).swapaxes(0, 1)
        layers = values.shape[1]
        places = np.arange(layers) + np.array([[-0.28], [0], [0.28]])
        for path, x, heights in zip(PATHS, places, values, strict=True):
            looks = {"width": 0.27, "brush": theme.now.paths[path], "pen": pg.mkPen(None), "name": PATH_TITLES[path]}
            self.bars[path] = pg.BarGraphItem(x=x, height=heights, **looks)
            self.addItem(self.bars[path])
        self.addItem(pg.ErrorBarItem(x=places.ravel(), y=values.ravel(), height=2 * spread.ravel(), pen=theme.now.text))
        low = min((values - spread).min(), 0)
        high = max((values + spread).max(), 1e-4)
        self.setRange(xRange=(-0.6, layers - 0.4), yRange=(low - 0.03 * high, 1.15 * high), padding=0)
        labelled = range(0, layers, math.ceil(layers / MAX_LAYER_LABELS))
        self.getAxis("bottom").setTicks([[(layer, str(layer)) for layer in labelled]])
        self.getAxis("left").setTicks([_percent_ticks(low, high)])


class TokenBox(QComboBox):
    """One of the prompt's tokens."""

    def __init__(self) -> None:
        super().__init__(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.setAccessibleName("Token")
        self._prompt: Prompt | None = None

    def token_in(self, prompt: Prompt, default: int) -> int:
        """The chosen token, or `default` once the prompt has changed."""
        if prompt != self._prompt:
            self._prompt = prompt
            self.clear()
            for token, text in enumerate(token_labels(prompt)):
                self.addItem(text, token)
            self.setCurrentIndex(self.findData(default))
        return int(self.currentData())

    def choose(self, prompt: Prompt, token: int) -> None:
        self._prompt = None
        self.token_in(prompt, max(token, 0))


class SeveredPage(AutoRunPage):
    invitation = "Does a state act through later MLPs, or through attention? Bars will appear here."

    def __init__(self, session: Session, settings: TraceSettingsPanel) -> None:
        super().__init__(session, settings)
        self.token = TokenBox()
        self.bars = PathBars()
        about = hint("and keep that token's attention, or MLPs, corrupted. Whiskers are standard errors.")
        self.arrange((label("Restore the hidden state at", "muted"), self.token, about), self.bars)
        self.token.activated.connect(self.restart)

    def request(self) -> SeveredRequest:
        prompt = self.analysis.prompt
        return self.ask(SeveredRequest, token=self.token.token_in(prompt, default=prompt.subject_span[1] - 1))

    def show_result(self, result: Severed) -> None:
        self.bars.show_paths({path: (grid.effect, grid.standard_error) for path, grid in result.paths.items()})
        self.sentence.setText(unfinished(result.complete) + describe_severed(result))

    def record(self, result: Severed) -> Entry:
        return from_results.of_severed(result)
