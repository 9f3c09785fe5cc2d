"""A model's derivatives along a prediction, in the user's units.

For a dynamic model, with x the state before a row, u its input and y its output:

    x' − x'₀ ≈ A (x − x₀) + B (u − u₀)        y − y₀ ≈ C (x − x₀) + D (u − u₀)

Past inputs and outputs in x have their columns' units. Hidden signals have none.
"""

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.data.encoding import take
from netfit_engine.dynamics.interface import Linearization
from netfit_engine.model.ensemble import ranking_keys, softmax
from netfit_engine.model.model import Model
from netfit_engine.model.predict import Predictor, for_rows
from netfit_engine.model.query import Query


@np.errstate(all="ignore")
def jacobian(predictor: Predictor, query: Query) -> dict[str, object]:
    """The reply, for orjson with `OPT_SERIALIZE_NUMPY`. Each array has one entry for each row."""
    model, inputs, targets = predictor.model, predictor.inputs, predictor.targets
    notices: list[str] = []
    course, before = predictor.setting_out(query, notices)
    signals, steps = course.inputs, course.row_steps()
    size = model.state_size
    predictor.check_result(len(signals), (size + len(targets.scale)) * (size + len(inputs.scale)))
    whole = predictor.run(signals, before, Query())
    prediction = for_rows(whole, course, notices, query.warmup or 0)
    states, a, b, c, d = joint_linearization(model, signals, before)

    def in_units(matrices: Floats, rows: Floats, columns: Floats) -> Floats:
        matrices *= rows[:, None] / columns
        predictor.check_finite(matrices)
        return matrices

    def by_row(values: Floats) -> Floats:
        return values if steps is None else take(values, steps)

    reply = prediction.reply()
    reply |= {"input_names": inputs.signal_names, "output_names": targets.signal_names}
    own = slice(len(inputs.scale))  # the calendar is given, like the weights
    b, d = b[..., own], in_units(d[..., own], targets.scale, inputs.scale)
    if prediction.state is None:
        return reply | {"jacobian": d}
    names, offset, scale = _state_units(predictor)
    states = np.vstack([states, prediction.state.values]) * scale + offset
    predictor.check_finite(states)
    return reply | {
        "state_names": names,
        "A": by_row(in_units(a, scale, scale)),
        "B": by_row(in_units(b, scale, inputs.scale)),
        "C": by_row(in_units(c, targets.scale, scale)),
        "D": by_row(d),
        "operating_point": {
            "state": by_row(states[:-1]),
            "input": by_row(inputs.decode(signals[:, own])),
            "next_state": by_row(states[1:]),
            "output": prediction.outputs,
        },
    }


def joint_linearization(
    model: Model, inputs: Floats, state: Floats | None
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """The states, A, B, C and D in scaled units. Members meet only in the output."""
    (rows, width), size, outputs = inputs.shape, model.state_size, model.members[0].dynamics.outputs
    states = np.empty((rows, size))
    a, b = np.zeros((rows, size, size)), np.empty((rows, size, width))
    c, d = np.empty((rows, outputs, size)), np.zeros((rows, outputs, width))
    state = np.zeros(size) if state is None else state
    members = zip(model.members, model.state_spans, strict=True)
    parts = [m.dynamics.linearize(m.weights, inputs, state[span]) for m, span in members]
    shares = member_shares(model, [own.outputs for own in parts])
    for own, span, share in zip(parts, model.state_spans, shares[..., None], strict=True):
        if model.takes_median:
            own = Linearization(*(np.where(np.isfinite(x), x, 0.0) for x in own))
        states[:, span], a[:, span, span], b[:, span] = own.states, own.a, own.b
        by_state, by_input = own.c, own.d
        if model.classes:
            p = softmax(own.outputs)[:, :, None]
            by_state, by_input = (p * (x - (p * x).sum(1, keepdims=True)) for x in (own.c, own.d))
        c[:, :, span] = share * by_state
        d += share * by_input
    return states, a, b, c, d


def member_shares(model: Model, outputs: list[Floats]) -> Floats:
    """(members, rows, outputs): the derivative of the combination by each member's part in it."""
    count = len(outputs)
    if not model.takes_median:
        return np.full((count, 1, 1), 1.0 / count)
    ranks = ranking_keys(outputs).argsort(axis=0).argsort(axis=0)
    middle = list({(count - 1) // 2, count // 2})
    return np.where(np.isin(ranks, middle), 1.0 / len(middle), 0.0)


def _state_units(predictor: Predictor) -> tuple[list[str], Floats, Floats]:
    """For each entry of the joint state: its name, such as `y[t-1]`, its offset and its scale."""
    model, entries = predictor.model, []
    for number, member in enumerate(model.members):
        owner = f"member {number} " if len(model.members) > 1 else ""
        for block in member.dynamics.state_blocks:
            is_target = block.kind == "output" and not model.classes
            if block.kind == "input" or is_target:
                coder = predictor.targets if is_target else predictor.inputs
                units = list(zip(coder.signal_names, coder.offset, coder.scale, strict=True))
                units += [(f"calendar {n + 1}", 0.0, 1.0) for n in range(block.size - len(units))]
            elif not (units := list(block.units)):
                units = [(f"{block.name}{unit + 1}", 0.0, 1.0) for unit in range(block.size)]
            entries += [
                (f"{owner}{name}[t-{lag}]", offset, scale)
                for lag in range(1, block.lags + 1)
                for name, offset, scale in units
            ]
    names, offsets, scales = zip(*entries, strict=True)
    return list(names), np.array(offsets), np.array(scales)
