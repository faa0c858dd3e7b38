"""The neurons that KN found, by layer."""

import math
from collections.abc import Sequence

import pyqtgraph as pg

from inspector.editing.results import Neuron, describe_neurons
from inspector.formatting import percent
from inspector.gui.style import theme
from inspector.gui.widgets.basic import as_tooltip
from inspector.gui.widgets.figure import remembered
from inspector.gui.widgets.plot import StaticPlot

MAX_TICKS = 12


class NeuronPlot(StaticPlot):
    """A dot for each neuron, as high as the probability of the old answer that is attributed to it."""

    def __init__(self) -> None:
        super().__init__("Knowledge neurons by layer")
        self.setFixedHeight(112)

    @remembered
    def show_neurons(self, neurons: Sequence[Neuron], layers: int) -> None:
        self.clear()
        self.records = list(map(vars, neurons))
        self.setAccessibleDescription(describe_neurons(neurons))
        top = max(neuron.attribution for neuron in neurons)
        names = [
            f"Layer {neuron.layer}, neuron {neuron.index}: adds {percent(neuron.attribution)} to the old answer"
            for neuron in neurons
        ]
        looks = {"size": 8, "brush": theme.now.accent, "pen": theme.now.surface, "hoverable": True}
        places = [(neuron.layer, neuron.attribution) for neuron in neurons]
        self.addItem(pg.ScatterPlotItem(pos=places, data=names, tip=lambda x, y, data: as_tooltip(data), **looks))
        self.setRange(xRange=(-0.5, layers - 0.5), yRange=(-0.1 * top, 1.15 * top), padding=0)
        self.getAxis("left").setTicks([[(0, "0"), (top, percent(top))]])
        self.getAxis("left").setWidth(theme.scaled(52))
        self.getAxis("bottom").setTicks([[(at, str(at)) for at in range(0, layers, math.ceil(layers / MAX_TICKS))]])
