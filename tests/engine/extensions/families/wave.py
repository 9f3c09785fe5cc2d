from typing import Literal

from netfit_engine.families.family import StepsNeeded
from netfit_engine.families.hidden import HiddenLayers
from netfit_engine.graph import INPUT, Connection, Graph, Layer
from netfit_engine.training.options import Tuning
from netfit_engine.training.schedules.layered import StaticSchedule


class Wave(HiddenLayers):
    """A sum of sines."""

    type: Literal["wave"] = "wave"
    waves: int = 3

    is_dynamic = property(lambda self: False)

    def graph(self, inputs, outputs):
        layers = (Layer(self.waves, "sin"), Layer(outputs, "linear"))
        return Graph(inputs, layers, (Connection(INPUT, 0), Connection(0, 1)))

    def check(self, use):
        pass

    def steps_needed(self):
        return StepsNeeded(1)

    def schedule(self, split, training):
        return StaticSchedule(self.graph(*split.samples.widths), self, split, training)

    @classmethod
    def candidates(cls, space):
        return [] if space.is_dynamic else [(cls(), Tuning())]
