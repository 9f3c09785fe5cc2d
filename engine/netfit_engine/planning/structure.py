"""Check a network against the job's columns, its data's length and the limits."""

from netfit_engine.errors import InvalidInput
from netfit_engine.limits import Limits
from netfit_engine.network.graph import Activation
from netfit_engine.spec import Auto, FitRequest, Layered, Mlp, Narx, StateSpace, Structure

_DELAY_FIELDS = ("input_delays", "output_delays", "internal_delays")
_FEWEST_AUTO_STEPS = 8


def longest_delay(network: Narx) -> tuple[int, str]:
    """The delay and its field."""
    return max((max(getattr(network, name), default=0), name) for name in _DELAY_FIELDS)


def is_dynamic_network(request: FitRequest) -> bool:
    network = request.network
    if isinstance(network, Narx):
        return longest_delay(network)[0] > 0
    return bool(network.dynamic) if isinstance(network, Auto) else not isinstance(network, Mlp)


def output_activation(network: Structure | Auto) -> Activation:
    return network.output_activation if isinstance(network, Layered) else "linear"


def check_network(request: FitRequest, limits: Limits) -> None:
    network = request.network
    if isinstance(network, Narx):
        _check_delays(network, request, limits)
    if not request.inputs and not is_dynamic_network(request):
        raise InvalidInput(
            "A static network needs an input. List one or, to predict a series from its own "
            "past, use `auto` or a `narx` network with `output_delays`.",
            "/inputs",
        )
    if request.task == "classification" and output_activation(network) != "linear":
        raise InvalidInput(
            "A classifier's outputs go through softmax. Remove `output_activation`.",
            "/network/output_activation",
        )


def _check_delays(network: Narx, request: FitRequest, limits: Limits) -> None:
    delay, field = longest_delay(network)
    found = f"`{field}` has a delay of {delay:,}"
    mend = "Use shorter delays"
    limits.check("max_delay", delay, found=found, mend=mend, pointer=f"/network/{field}")
    layers = len(network.hidden) + 1
    loops = layers * (layers + 1) // 2 * len(network.internal_delays)
    found = f"Between all pairs of layers, `internal_delays` makes {loops:,} delays"
    mend = "Use fewer delays or layers"
    limits.check("max_delay", loops, found=found, mend=mend, pointer="/network/internal_delays")
    if not request.inputs and not network.output_delays:
        raise InvalidInput(
            "A series with no input is predicted from its own past. Add `output_delays`, such as "
            "[1, 2].",
            "/network/output_delays",
        )
    if request.inputs and not network.input_delays:
        raise InvalidInput(
            "With no `input_delays` the inputs are never read. Add a delay, such as [0], or set "
            "`inputs` to [].",
            "/network/input_delays",
        )
    if not delay and request.preset is None:
        raise InvalidInput(
            "This `narx` network has no delay, so it is static. Add `output_delays`, such as "
            "[1, 2], or use the type `mlp`.",
            "/network/output_delays",
        )


def check_pyrenn_sizes(network: Structure | Auto, inputs: int, outputs: int) -> None:
    if not isinstance(network, Layered) or network.nn is None:
        return
    if (network.nn[0], network.nn[-1]) != (inputs, outputs):
        raise InvalidInput(
            f"`nn` has {network.nn[0]} inputs and {network.nn[-1]} outputs, but the data has "
            f"{inputs} and {outputs}. Use {[inputs, *network.hidden, outputs]}.",
            "/network/nn",
        )


def steps_needed(network: Structure | Auto) -> tuple[int, str]:
    """The fewest time steps in a row that the network can learn from, and the field that asks."""
    if isinstance(network, Narx):
        delay, field = longest_delay(network)
        return delay + 1, f"/network/{field}"
    if isinstance(network, StateSpace):
        return network.states + 1, "/network/states"
    return _FEWEST_AUTO_STEPS, "/data"
