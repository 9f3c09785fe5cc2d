"""What a job trains, and how: its network, its options and any search over them."""

from collections.abc import Sequence
from typing import NamedTuple

from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.limits import Limits
from netfit_engine.data.roles import ColumnRoles
from netfit_engine.families.family import Family, StepsNeeded, Use
from netfit_engine.families.registry import FAMILIES
from netfit_engine.likelihoods.registry import likelihood_for
from netfit_engine.model.model import Model
from netfit_engine.optimizers.registry import AlgorithmName
from netfit_engine.planning.columns import Columns
from netfit_engine.planning.grid import GridPoint, Values, blaming, checked_values, grid_points
from netfit_engine.planning.options import refuse_ignored_options, refuse_options_under_auto
from netfit_engine.planning.plan import InitialModel, Trainable, family_of
from netfit_engine.planning.request import PRESETS, Auto, FitRequest
from netfit_engine.training.options import Training

AUTO_SECONDS = 60.0
_FEWEST_AUTO_STEPS = 3


class Draft(NamedTuple):
    """A method, before its cost is known."""

    network: Trainable | Auto
    training: Training
    dynamic: bool
    shortest_sequence: int
    values: Values
    needs: list[tuple[GridPoint, StepsNeeded]]
    """For each point of the grid. A single fit has one, and `auto` has none."""


def choose_method(
    request: FitRequest, columns: Columns, roles: ColumnRoles, initial: Model | None, limits: Limits
) -> Draft:
    defaults = PRESETS[request.preset].training if request.preset else {}
    if request.preset and columns.task == "regression":
        defaults = defaults | {"loss": "squared"}
    training = request.training.with_defaults(defaults)
    network: Trainable | Auto
    if initial:
        network = _initial_networks(request.network, initial)
        if initial.is_dynamic and all(member.history == "zero" for member in initial.members):
            training = training.with_defaults({"history": "zero"})
    else:
        network = _with_preset(request, columns)
    if isinstance(network, Auto):
        return _auto(network, training, request, columns, roles)
    training = training.with_defaults({"algorithm": _default_algorithm(network, initial)})
    if family := family_of(network):
        training = training.with_defaults(own := family.training_defaults())
        defaults = defaults | own

    values = checked_values(request.search, network, limits)
    needs = []
    for point in grid_points(network, training, values):
        use = Use(bool(columns.inputs), columns.task, point.training, bool(request.preset), limits)
        with blaming(point.values):
            likelihood_for(columns.task, point.training.loss)
            needs.append((point, _checked(point.network, initial, use)))
    kinds = {need.steps > 1 for _, need in needs}
    if len(kinds) > 1:
        raise InvalidInput("Some combinations have no delay. Give each at least one.", "/search")
    dynamic = kinds.pop()
    trainings = [point.training for point, _ in needs]
    if family and family.models_noise:
        defaults = defaults | {"noise": training.noise}
    refuse_ignored_options(trainings, Training().with_defaults(defaults), dynamic, initial)
    # A sequence that starts from zero is useful at any length.
    steps = [need.steps for point, need in needs if point.training.history != "zero"]
    return Draft(network, training, dynamic, max(steps, default=1), values, needs)


def check_shared_columns(draft: Draft, present: Sequence[str]) -> None:
    """All of a search's trials train on the same samples."""

    def needs(network: Trainable | Auto) -> object:
        if not (isinstance(network, Family) and (named := network.named_columns(present))):
            return None
        return set(named.inputs), set(named.targets), named.time, network.is_continuous

    for point, _ in draft.needs if draft.values else ():
        with blaming(point.values):
            if needs(point.network) != needs(draft.network):
                raise InvalidInput(
                    "It names other columns than `network` does, or reads the time in another "
                    "way. Train it in a job of its own.",
                    "/search",
                )


def _auto(
    network: Auto, training: Training, request: FitRequest, columns: Columns, roles: ColumnRoles
) -> Draft:
    if request.search is not None:
        raise InvalidInput(
            "`auto` runs a search of its own. Set `network.type` to the kind of network to try, "
            "or remove `search`.",
            "/search",
        )
    dynamic = network.dynamic
    if dynamic is None:
        dynamic = roles.time_column is not None or not columns.inputs
    _check_has_input(bool(columns.inputs), dynamic)
    likelihood_for(columns.task, training.loss)
    refuse_options_under_auto(training)
    refuse_ignored_options([training], Training(), dynamic, None)
    training = training.replace(max_seconds=training.max_seconds or AUTO_SECONDS)
    return Draft(network, training, dynamic, _FEWEST_AUTO_STEPS if dynamic else 1, {}, [])


def _default_algorithm(network: Trainable, initial: Model | None) -> AlgorithmName:
    """That of the largest network, for which another may be far too slow."""
    largest = max(initial.members, key=lambda m: len(m.weights)).network if initial else network
    return largest.algorithm if isinstance(largest, Family) else "lm"


def _checked(network: Trainable, initial: Model | None, use: Use) -> StepsNeeded:
    if isinstance(network, InitialModel):
        assert initial
        if network.shared and network.shared.models_noise:
            network.shared.check(use)
        return StepsNeeded(max(member.dynamics.memory for member in initial.members) + 1)
    network.check(use)
    _check_has_input(use.has_inputs, network.is_dynamic)
    return network.steps_needed()


def _check_has_input(has_inputs: bool, dynamic: bool) -> None:
    if not (has_inputs or dynamic):
        raise InvalidInput(
            "A static network needs an input. List one or, to predict a series from its own "
            "past, use `auto` or a `narx` network with `output_delays`.",
            "/inputs",
        )


def _with_preset(request: FitRequest, columns: Columns) -> Family | Auto:
    if request.preset is None:
        return request.network
    preset, network = PRESETS[request.preset], request.network
    if "network" not in request.model_fields_set:
        network = FAMILIES[preset.family](type=preset.family)
    if not preset.network.keys() <= type(network).model_fields.keys():
        raise InvalidInput(
            f"The {request.preset} preset has no `{network.type}` network. Use `mlp` or `narx`, "
            "or remove the preset.",
            "/network/type",
        )
    if columns.task == "classification":
        network = network.with_defaults({"output_activation": "linear"})
    return network.with_defaults(preset.network)


def _initial_networks(given: Family | Auto, model: Model) -> InitialModel:
    """A request may only repeat what the model has."""
    own = InitialModel.model_validate({"shared": model.shared_network})
    if isinstance(given, Auto) and given.dynamic in (None, model.is_dynamic):
        return own
    for name in ("type", *sorted(given.model_fields_set - {"nn", "calendar"})):
        if getattr(given, name) != getattr(own.shared or Auto(), name, None):
            raise InvalidInput(
                f"`{name}` differs from the initial model, whose network is kept. Remove "
                "`network`, or train a new model without `initial_model`.",
                f"/network/{name}",
            )
    return own
