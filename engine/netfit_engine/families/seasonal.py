"""Exponential smoothing of seasons, as a linear network with an observer."""

from typing import Annotated, Literal, Self

from pydantic import Field

from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.fields import Delays, InputDelays, ReadsCalendar
from netfit_engine.dynamics.graph_dynamics import GraphDynamics
from netfit_engine.families.family import Changes, Family, SearchSpace, StepsNeeded, Use
from netfit_engine.graph import INPUT, Connection, Graph, Layer
from netfit_engine.training.options import FilledTraining, Tuning
from netfit_engine.training.schedule import Schedule
from netfit_engine.training.schedules.seasonal import SeasonalSchedule
from netfit_engine.training.split import Split

_TAPS = 4
_MOST_SEARCHED_TAPS = 100
_MOST_GAINS, _MOST_SEARCHED_GAINS = 2_000_000, 200_000


class Seasonal(Family):
    """Repeats its last season, whose level and shape each measurement updates."""

    type: Literal["seasonal"] = "seasonal"
    periods: Annotated[Delays, Field(min_length=1, max_length=8)]
    """The seasons' lengths in steps, such as [24, 168]."""
    input_delays: Annotated[InputDelays, Field(min_length=1)] = Field(default=[0])
    """The past inputs whose change since the last season is read."""
    calendar: ReadsCalendar = None

    def graph(self, inputs: int, outputs: int) -> Graph:
        season = max(self.periods)
        delays = sorted({delay + back for delay in self.input_delays for back in (0, season)})
        connections = (Connection(INPUT, 0, tuple(delays)), Connection(0, 0, (season,)))
        return Graph(inputs, (Layer(outputs, "linear"),), connections)

    def dynamics(self, inputs: int, outputs: int) -> GraphDynamics:
        return GraphDynamics(self.graph(inputs, outputs))

    def builds(self, graph: Graph) -> bool:
        return self.graph(graph.inputs, graph.outputs) == graph

    @property
    def is_dynamic(self) -> bool:
        return True

    @property
    def is_linear(self) -> bool:
        return True

    @property
    def integrates(self) -> bool:
        return True

    @property
    def models_its_noise(self) -> bool:
        return True

    @property
    def _memory(self) -> int:
        return max(self.periods) + max(self.input_delays)

    def _gain_count(self, inputs: int, outputs: int) -> int:
        """The observer has one for each target and each entry of the state."""
        return outputs * self._memory * (inputs + outputs)

    def without_feedthrough(self) -> Self:
        return self.replace(input_delays=[delay for delay in self.input_delays if delay] or [1])

    def check(self, use: Use) -> None:
        found, mend = f"The network reads {self._memory:,} steps back", "Use shorter periods"
        use.limits.check(
            "max_delay", self._memory, found=found, mend=mend, pointer="/network/periods"
        )
        if use.task == "classification":
            raise InvalidInput("A `seasonal` network cannot classify. Use `narx`.", "/network/type")
        ignored = {"algorithm": "backprop", "history": "zero", "noise": "colored"}
        for name, value in ignored.items():
            if getattr(use.training, name) == value:
                message = f"A `seasonal` network cannot use the `{name}` {value}. Remove it."
                raise InvalidInput(message, f"/training/{name}")

    def check_widths(self, inputs: int, outputs: int) -> None:
        if (count := self._gain_count(inputs, outputs)) > _MOST_GAINS:
            raise InvalidInput(
                f"Targets times signals times steps of history come to {count:,}, and the limit is "
                f"{_MOST_GAINS:,}. Use fewer targets in each job, or shorter periods.",
                "/network/periods",
            )

    def steps_needed(self) -> StepsNeeded:
        return StepsNeeded(self._memory + 1, "/network/periods", "shorter periods")

    def schedule(self, split: Split, training: FilledTraining) -> Schedule:
        graph = self.graph(*split.samples.widths)
        return SeasonalSchedule(graph, self, split, training, self.periods, self.input_delays)

    def describe(self) -> list[str]:
        words = [self.type, f"periods {' '.join(map(str, self.periods))}"]
        delays = " ".join(map(str, self.input_delays))
        return words if self.input_delays == [0] else [*words, f"input delays {delays}"]

    @classmethod
    def candidates(cls, space: SearchSpace) -> list[tuple[Family, Tuning]]:
        """The longer seasons may be too faint, or too few, to be worth their noise."""
        delays = list(range(min(_TAPS, space.reach))) if space.dead_times else [0]
        counts = range(len(space.seasons), 0, -1)
        networks = [cls(periods=list(space.seasons[:n]), input_delays=delays) for n in counts]
        return [
            (network, Tuning())
            for network in networks
            if space.inputs * len(delays) <= _MOST_SEARCHED_TAPS
            and network._gain_count(space.inputs, space.outputs) <= _MOST_SEARCHED_GAINS
        ]

    def neighbours(self, space: SearchSpace) -> Changes:
        """None: the periods were measured, and one that wins nearby does so by luck."""
        return {"periods": []}
