"""A chain of layers, which `mlp` and `narx` networks both are."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import Field, StrictBool, model_validator

from netfit_engine.activations.registry import ActivationName
from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.fields import Count, refusal
from netfit_engine.families.family import Use
from netfit_engine.families.hidden import HiddenLayers
from netfit_engine.graph import INPUT, Connection, Graph, Layer
from netfit_engine.training.options import FilledTraining
from netfit_engine.training.schedule import Schedule
from netfit_engine.training.schedules.layered import layered_schedule
from netfit_engine.training.split import Split


class Layered(HiddenLayers):
    activation: ActivationName | list[ActivationName] = "tanh"
    """For all hidden layers, or one for each."""
    output_activation: ActivationName = "linear"
    output_bias: StrictBool = True
    bypass: StrictBool = True
    """Adds a linear path to the output from everything that the first layer reads."""
    nn: list[Count] | None = Field(default=None, min_length=2, exclude=True)
    """pyrenn's `[inputs, hidden…, outputs]`, in place of `hidden`."""

    @model_validator(mode="before")
    @classmethod
    def _hidden_from_nn(cls, data: Any) -> Any:
        if not (isinstance(data, dict) and isinstance(data.get("nn"), list)):
            return data
        if "hidden" in data:
            raise refusal("nn", "`hidden` and `nn` set the same option. Give only one of them.")
        return {**data, "hidden": data["nn"][1:-1]}

    @model_validator(mode="after")
    def _one_activation_for_each_layer(self) -> Self:
        if isinstance(self.activation, list) and len(self.activation) != len(self.hidden):
            raise refusal(
                "activation",
                f"`activation` has {len(self.activation)} entries and `hidden` has "
                f"{len(self.hidden)}. Give one name for all hidden layers, or one for each.",
            )
        return self

    def given(self) -> dict[str, object]:
        given = super().given()
        if self.nn:
            del given["hidden"]
        return given

    def chain(
        self,
        inputs: int,
        outputs: int,
        input_delays: Sequence[int] = (0,),
        output_delays: Sequence[int] = (),
        internal_delays: Sequence[int] = (),
    ) -> Graph:
        """Connections into a layer are ordered by source, which gives pyrenn's order of weights."""
        activations = self.activation
        if isinstance(activations, str):
            activations = [activations] * len(self.hidden)
        output = Layer(outputs, self.output_activation, self.output_bias)
        layers = (*map(Layer, self.hidden, activations), output)
        last, connections = len(self.hidden), []
        for target in range(last + 1):
            reads_regressors = target == 0 or (target == last and self.bypass)
            if reads_regressors:
                connections.append(Connection(INPUT, target, tuple(input_delays)))
            if target > 0:
                connections.append(Connection(target - 1, target))
            for source in range(target, last + 1):
                delays = [] if (source, target) == (last, 0) else list(internal_delays)
                if source == last and reads_regressors:
                    delays += output_delays
                connections.append(Connection(source, target, tuple(dict.fromkeys(delays))))
        return Graph(inputs, layers, tuple(c for c in connections if c.delays))

    @property
    def last_activation(self) -> ActivationName:
        return self.output_activation

    def check(self, use: Use) -> None:
        if use.task == "classification" and self.output_activation != "linear":
            raise InvalidInput(
                "A classifier's outputs go through softmax. Remove `output_activation`.",
                "/network/output_activation",
            )

    def check_widths(self, inputs: int, outputs: int) -> None:
        if self.nn and (self.nn[0], self.nn[-1]) != (inputs, outputs):
            raise InvalidInput(
                f"`nn` has {self.nn[0]} inputs and {self.nn[-1]} outputs, but the data has "
                f"{inputs} and {outputs}. Use {[inputs, *self.hidden, outputs]}.",
                "/network/nn",
            )

    def schedule(self, split: Split, training: FilledTraining) -> Schedule:
        return layered_schedule(self.graph(*split.samples.widths), self, split, training)

    def describe(self) -> list[str]:
        words = super().describe()
        return [*words, "no bypass"] if self.hidden and not self.bypass else words
