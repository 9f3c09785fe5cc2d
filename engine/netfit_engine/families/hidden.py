"""What the families with hidden layers share."""

from abc import abstractmethod

from pydantic import Field

from netfit_engine.base.fields import ReadsCalendar, Sizes
from netfit_engine.dynamics.graph_dynamics import GraphDynamics
from netfit_engine.families.family import Changes, Family, SearchSpace
from netfit_engine.graph import Graph


class HiddenLayers(Family):
    hidden: Sizes = Field(default=[10])
    """The size of each hidden layer; `[]` is a linear model."""
    calendar: ReadsCalendar = None

    @abstractmethod
    def graph(self, inputs: int, outputs: int) -> Graph: ...

    def dynamics(self, inputs: int, outputs: int) -> GraphDynamics:
        return GraphDynamics(self.graph(inputs, outputs))

    def builds(self, graph: Graph) -> bool:
        return self.graph(graph.inputs, graph.outputs) == graph

    @property
    def is_linear(self) -> bool:
        return not self.hidden

    def describe(self) -> list[str]:
        if self.hidden:
            return [self.type, f"{'-'.join(map(str, self.hidden))} hidden"]
        return [f"linear {self.type}" if self.is_dynamic else "linear"]

    def neighbours(self, space: SearchSpace) -> Changes:
        hidden = self.hidden
        if not hidden:
            return {"hidden": [[3], [6]]}
        wider, narrower = ([max(round(size * f), 2) for size in hidden] for f in (1.5, 0.65))
        sizes = [wider, wider, narrower]
        if len(hidden) < 3:
            sizes.append([*hidden, max(round(0.75 * hidden[-1]), 3)])
        if len(hidden) > 1:
            sizes.append(hidden[:-1])
        return {"hidden": sizes}
