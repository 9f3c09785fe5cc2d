"""Wide static networks on learned Fourier features of their inputs (Gorishniy, Rubachev and
Babenko 2022). They follow steps and rough detail that a small tanh network smooths over."""

from typing import Literal

from pydantic import Field

from netfit_engine.activations.registry import ActivationName
from netfit_engine.base.fields import Count, Positive, Sizes
from netfit_engine.families.family import Changes, Family, SearchSpace, StepsNeeded, Use
from netfit_engine.families.hidden import HiddenLayers
from netfit_engine.families.mlp import Mlp
from netfit_engine.graph import Graph
from netfit_engine.training.options import FilledTraining, Tuning
from netfit_engine.training.schedule import Schedule
from netfit_engine.training.schedules.fourier import FourierSchedule
from netfit_engine.training.split import Split

_HIGHEST = 1000.0
_MOST_INPUTS = 256
_ROWS_FOR_AN_INPUT = 25
"""`auto` tries it only within these, so that it stays small and has rows to learn detail from."""


class Fourier(HiddenLayers):
    """A static network whose first layer holds sines, each of which starts on one input."""

    type: Literal["fourier"] = "fourier"
    features: Count = 96
    """The number of sines."""
    frequency: Positive = Field(default=2.0, le=_HIGHEST)
    """The highest that a sine starts at, in cycles for each standard deviation of its input."""
    hidden: Sizes = Field(default=[48, 48])
    """The size of each layer after the sines."""
    activation: ActivationName = "silu"
    """Of those layers."""

    def graph(self, inputs: int, outputs: int) -> Graph:
        activations = ["sin", *[self.activation] * len(self.hidden)]
        chain = Mlp.model_construct(hidden=[self.features, *self.hidden], activation=activations)
        return chain.graph(inputs, outputs)

    @property
    def is_dynamic(self) -> bool:
        return False

    @property
    def is_linear(self) -> bool:
        return False

    @property
    def algorithm(self) -> str:
        return "adam"

    def check(self, use: Use) -> None:
        """It can do all that a static job may ask."""

    def steps_needed(self) -> StepsNeeded:
        return StepsNeeded(1)

    def schedule(self, split: Split, training: FilledTraining) -> Schedule:
        graph = self.graph(*split.samples.widths)
        return FourierSchedule(graph, self, split, training, self.frequency)

    def describe(self) -> list[str]:
        words = [self.type, f"{self.features} sines up to {self.frequency:.3g}"]
        sizes = "-".join(map(str, self.hidden))
        return [*words, f"{sizes} {self.activation}"] if self.hidden else words

    @classmethod
    def candidates(cls, space: SearchSpace) -> list[tuple[Family, Tuning]]:
        if space.is_dynamic or space.inputs > min(_MOST_INPUTS, space.rows / _ROWS_FOR_AN_INPUT):
            return []
        features = min(max(12 * space.inputs, 64), 128)
        return [
            (cls(features=features, frequency=frequency, activation=activation), Tuning())
            for frequency, activation in ((0.5, "silu"), (2.5, "relu"), (12.5, "relu"))
        ]

    def neighbours(self, space: SearchSpace) -> Changes:
        frequencies = [min(self.frequency * factor, _HIGHEST) for factor in (0.4, 2.5)]
        other = "relu" if self.activation == "silu" else "silu"
        return super().neighbours(space) | {"frequency": frequencies, "activation": [other]}
