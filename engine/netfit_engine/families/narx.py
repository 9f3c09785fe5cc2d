"""The nonlinear autoregressive network with exogenous inputs."""

from typing import Literal, Self

from pydantic import Field

from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.fields import Delays, InputDelays, also
from netfit_engine.families.family import Changes, Family, SearchSpace, StepsNeeded, Use
from netfit_engine.families.layered import Layered
from netfit_engine.graph import Graph
from netfit_engine.training.options import Tuning

_DELAY_FIELDS = ("input_delays", "output_delays", "internal_delays")


class Narx(Layered):
    """A network that reads delayed inputs, its own delayed outputs or its delayed layers."""

    type: Literal["narx"] = "narx"
    input_delays: InputDelays = Field(default=[0], validation_alias=also("input_delays", "dIn"))
    """The past inputs that are read; 0 is the current row. Also accepted as `dIn`."""
    output_delays: Delays = Field(default=[], validation_alias=also("output_delays", "dOut"))
    """The past outputs that are fed back. Also accepted as `dOut`."""
    internal_delays: Delays = Field(default=[], validation_alias=also("internal_delays", "dIntern"))
    """The delays from each layer to itself and to earlier ones. Also accepted as `dIntern`."""

    def graph(self, inputs: int, outputs: int) -> Graph:
        delays = (self.input_delays, self.output_delays, self.internal_delays)
        return self.chain(inputs, outputs, *delays)

    def builds(self, graph: Graph) -> bool:
        # Internal delays multiply by the pairs of layers, so count them before building.
        loops = len(self.internal_delays) * len(self.hidden) ** 2
        return loops <= 2 * sum(len(c.delays) for c in graph.connections) and super().builds(graph)

    def _longest_delay(self) -> tuple[int, str]:
        """The delay and its field."""
        return max((max(getattr(self, name), default=0), name) for name in _DELAY_FIELDS)

    @property
    def is_dynamic(self) -> bool:
        return self._longest_delay()[0] > 0

    def steps_needed(self) -> StepsNeeded:
        delay, field = self._longest_delay()
        return StepsNeeded(delay + 1, f"/network/{field}", "shorter delays")

    def without_feedthrough(self) -> Self:
        if 0 not in self.input_delays:
            return self
        return self.replace(input_delays=[delay for delay in self.input_delays if delay] or [1])

    def check(self, use: Use) -> None:
        delay, field = self._longest_delay()
        found, mend = f"`{field}` has a delay of {delay:,}", "Use shorter delays"
        use.limits.check("max_delay", delay, found=found, mend=mend, pointer=f"/network/{field}")
        layers = len(self.hidden) + 1
        loops = layers * (layers + 1) // 2 * len(self.internal_delays)
        use.limits.check(
            "max_delay",
            loops,
            found=f"Between all pairs of layers, `internal_delays` makes {loops:,} delays",
            mend="Use fewer delays or layers",
            pointer="/network/internal_delays",
        )
        if not use.has_inputs and not self.output_delays:
            raise InvalidInput(
                "A series with no input is predicted from its own past. Add `output_delays`, such "
                "as [1, 2].",
                "/network/output_delays",
            )
        if use.has_inputs and not self.input_delays:
            raise InvalidInput(
                "With no `input_delays` the inputs are never read. Add a delay, such as [0], or "
                "set `inputs` to [].",
                "/network/input_delays",
            )
        if not delay and not use.has_preset:
            raise InvalidInput(
                "This `narx` network has no delay, so it is static. Add `output_delays`, such as "
                "[1, 2], or use the type `mlp`.",
                "/network/output_delays",
            )
        super().check(use)

    def describe(self) -> list[str]:
        named = {"input": self.input_delays, "output": self.output_delays}
        delays = [f"{name} delays {_listed(delays)}" for name, delays in named.items() if delays]
        return super().describe() + delays

    @classmethod
    def candidates(cls, space: SearchSpace) -> list[tuple[Family, Tuning]]:
        """The first has no feedback where that is possible, so one candidate is always stable."""
        if not space.is_dynamic:
            return []

        def narx(inputs: int, outputs: int, hidden: list[int], *, late: bool = True) -> "Narx":
            """`late` starts each input's delays just ahead of its dead time."""
            starts = {max(time - 1, 0) if late else 0 for time in space.dead_times}
            starts = starts or ({0} if space.inputs else set())
            taps = {start + tap for start in starts for tap in range(min(inputs, space.reach) + 1)}
            fed_back = min(outputs, space.reach) if _feeds_back(space) else 0
            return cls(
                hidden=hidden,
                input_delays=sorted(tap for tap in taps if tap <= space.history),
                output_delays=list(range(1, fed_back + 1)),
            )

        networks = [
            narx(space.reach, 0 if space.inputs else 1, []),
            narx(2, 2, []),
            narx(5, 5, []),
            narx(2, 2, [5]),
            narx(3, 3, [10]),
            narx(8, 4, [6]),
        ]
        if space.inputs:
            networks.append(narx(space.reach, 0, [4]))
        if not (space.suits_hidden_states and space.inputs):
            networks += [narx(space.reach, space.reach, [], late=False)]
            networks += [narx(space.reach, space.reach, [5]), narx(5, 6, [8, 6])]
        floor = narx(space.reach, space.reach, [], late=False)
        if space.inputs:
            floor = floor.replace(input_delays=list(range(space.history + 1)))
        floors = [
            (each, Tuning(untrained=True)) for each in (narx(2, 2, []), narx(5, 5, []), floor)
        ]
        return [*((network, Tuning()) for network in networks), *floors]

    def neighbours(self, space: SearchSpace) -> Changes:
        changes = super().neighbours(space)
        if self.hidden and space.inputs:
            changes["input_delays"] = _near(self.input_delays, 0, space.history)
        if self.hidden and _feeds_back(space):
            changes["output_delays"] = _near(self.output_delays, 1, space.reach)
        return changes


def _feeds_back(space: SearchSpace) -> bool:
    return space.task == "regression" or not space.inputs


def _near(delays: list[int], least: int, most: int) -> list[list[int]]:
    last = max(delays, default=least - 1)
    more = ([last + 1], [last + 1, last + 2], [2 * last + 1], [min(delays, default=least) - 1])
    near = [sorted({*delays, *new}) for new in more if least <= min(new) and max(new) <= most]
    if len(delays) > 1:
        near.append(delays[:-1])
    return near


def _listed(delays: list[int]) -> str:
    if len(delays) > 1 and delays == list(range(delays[0], delays[-1] + 1)):
        return f"{delays[0]}-{delays[-1]}"
    return " ".join(map(str, delays))
