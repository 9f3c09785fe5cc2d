"""The state-space network."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool

from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.fields import Count, NumbersOnly
from netfit_engine.families.family import Changes, Family, SearchSpace, StepsNeeded, Use
from netfit_engine.families.hidden import HiddenLayers
from netfit_engine.graph import INPUT, Connection, Graph, Layer
from netfit_engine.training.options import FilledTraining, Tuning
from netfit_engine.training.schedule import Schedule
from netfit_engine.training.schedules.integrating import IntegratingSchedule
from netfit_engine.training.schedules.state_space import StateSpaceSchedule
from netfit_engine.training.split import Split

_MANY_STATES = (12, 24, 48)
_ROWS_PER_STATE = 30
_LONG_RECORD = 1500


class StateSpace(HiddenLayers):
    """A linear state-space model plus a tanh network that corrects its state and output."""

    type: Literal["state_space"] = "state_space"
    states: Count = 4
    input_delay: Annotated[int, Field(ge=0, le=10**9), NumbersOnly] = 0
    """The steps before an input is first read, as with a dead time."""
    linear_input: StrictBool = False
    """Only the linear part reads the input, as with a force on a mass. It extrapolates better."""
    integrator: StrictBool = False
    """The network gives the output's change at each step. For a position, an angle or a level."""
    long_memory: StrictBool = False
    """Training starts from states as slow as a whole sequence, as for a charge or a moisture."""

    def graph(self, inputs: int, outputs: int) -> Graph:
        """The hidden layers, then the next state, then the output."""
        hidden = [Layer(size, "tanh") for size in self.hidden]
        state, output = len(hidden), len(hidden) + 1
        connections = [Connection(*pair) for pair in pairwise(range(len(hidden)))]
        for target in sorted({0, state, output}):
            if target >= state or not self.linear_input:
                connections.append(Connection(INPUT, target, (self.input_delay,)))
            connections.append(Connection(state, target, (1,)))
        if hidden:
            connections += [Connection(state - 1, state), Connection(state - 1, output)]
        if self.integrator:
            connections.append(Connection(output, output, (1,)))
        layers = (*hidden, Layer(self.states, "linear"), Layer(outputs, "linear"))
        return Graph(inputs, layers, tuple(connections))

    @property
    def is_dynamic(self) -> bool:
        return True

    @property
    def integrates(self) -> bool:
        return self.integrator

    def steps_needed(self) -> StepsNeeded:
        return StepsNeeded(self.states + self.input_delay + 1, "/network/states", "fewer states")

    def without_feedthrough(self) -> Self:
        return self.replace(input_delay=max(self.input_delay, 1))

    def check(self, use: Use) -> None:
        found, mend = f"`input_delay` is {self.input_delay:,}", "Use a shorter delay"
        pointer = "/network/input_delay"
        use.limits.check("max_delay", self.input_delay, found=found, mend=mend, pointer=pointer)
        if self.integrator and use.task == "classification":
            raise InvalidInput(
                "An integrator sums the changes of a number, and a classifier's target is a label. "
                "Remove `integrator`.",
                "/network/integrator",
            )
        if use.training.history == "zero":
            raise InvalidInput(
                "`history` has no effect on a `state_space` network, which learns the state that "
                "each sequence starts from. Remove it, or use `narx`.",
                "/training/history",
            )

    def schedule(self, split: Split, training: FilledTraining) -> Schedule:
        kind = IntegratingSchedule if self.integrator else StateSpaceSchedule
        graph = self.graph(*split.samples.widths)
        return kind(graph, self, split, training, long_memory=self.long_memory)

    def describe(self) -> list[str]:
        words = [*super().describe(), f"{self.states} state" + "s" * (self.states > 1)]
        if self.input_delay:
            words.append(f"input delay {self.input_delay}")
        if self.integrator:
            words.append("integrator")
        if self.long_memory:
            words.append("long memory")
        if self.linear_input and self.hidden:
            words.append("linear input")
        return words

    @classmethod
    def candidates(cls, space: SearchSpace) -> list[tuple[Family, Tuning]]:
        if not space.suits_hidden_states:
            return []

        def of_order(order: int, hidden: list[int], *, integrator: bool = False) -> "StateSpace":
            """A high order looks like a dead time, so its states stand in for some of that."""
            return cls(
                states=min(order + space.outputs - 1, space.reach),
                input_delay=max(min(space.dead_times, default=0) - order, 0),
                hidden=hidden,
                integrator=integrator,
                linear_input=integrator and bool(hidden),
            )

        shapes = [(4, []), (2, [5]), (3, [10]), (4, [8]), (6, [10])]
        networks = [of_order(*shape) for shape in shapes]
        if space.inputs and space.is_slow:
            shapes = [(1, []), (1, [5]), (2, [5])]
            networks += [of_order(*shape, integrator=True) for shape in shapes]
        if space.inputs and space.rows >= _LONG_RECORD:
            networks += [of_order(*s).replace(long_memory=True) for s in ((3, []), (3, [6]))]
        many = [n for n in _MANY_STATES if _ROWS_PER_STATE * n <= space.rows and not space.horizon]
        floors = [(cls(states=states, hidden=[]), Tuning(untrained=True)) for states in many]
        return [*((network, Tuning()) for network in networks), *floors]

    def neighbours(self, space: SearchSpace) -> Changes:
        changes = super().neighbours(space)
        if self.hidden:
            near = (self.states + step for step in (-1, 1, 2))
            changes["states"] = [states for states in near if 0 < states <= space.reach]
        # An integrator would sum whatever a network makes of an input unlike those it has seen.
        if self.hidden and not self.integrator:
            changes["linear_input"] = [not self.linear_input]
        return changes
