"""A trained model: codings around one or more member networks, whose outputs are averaged."""

from dataclasses import dataclass

from engine.arrays import Floats
from engine.encoding import Coding
from engine.network.graph import Graph
from engine.spec import HistoryMode, Structure


@dataclass(frozen=True)
class Member:
    """One network. It feeds back its own output, never the ensemble's."""

    graph: Graph
    weights: Floats
    history: HistoryMode = "replay"
    """How a measured past sets the hidden signals."""
    network: Structure | None = None
    """The spec that built the graph, where there is one."""
    state_penalty: float = 0.0
    """Under `fit`: the weight of the state's squared distance from its prior."""
    fit_window: int = 0
    """Under `fit`: the state is fitted to at most this many of the last rows of history."""


@dataclass(frozen=True)
class Model:
    inputs: tuple[Coding, ...]
    targets: tuple[Coding, ...]
    members: tuple[Member, ...]
    min_history: int = 0
    """The fewest rows of history that a prediction needs, and the default warm-up."""
    held_out_errors: Floats | None = None
    """(count, targets): absolute scaled errors on held-out rows, or their evenly spaced
    quantiles, ascending in each column. Prediction intervals come from them."""
