"""A model's linear form at a rest point, in deviations from that point:

    x' = A x + B u        y = C x + D u

u and y have their columns' units. x holds the members' scaled states, without their observers'.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import schur, solve_triangular

from netfit_engine.acting.columns import check_size, labelled, named, signals_of, usual_row
from netfit_engine.acting.requests import LinearizeRequest
from netfit_engine.acting.rest import Rest
from netfit_engine.base.arrays import Floats, Mask
from netfit_engine.base.errors import InvalidInput, LimitExceeded
from netfit_engine.base.interruption import check
from netfit_engine.base.numerics import numerics
from netfit_engine.data.encoding import NumberCoding, spans
from netfit_engine.model.ensemble import joint_state, run_members
from netfit_engine.model.jacobian import joint_linearization
from netfit_engine.model.model import Model
from netfit_engine.model.predict import Predictor
from netfit_engine.model.query import Query

Complex = NDArray[np.complex128]

FREQUENCIES = 200
_MOST_STATES = 2_000
_LOWEST = 1e-6, 5e-4
"""The range of the first frequency, in cycles per step."""
_NO_REST = (
    "The model has no single rest point at these inputs, as with an integrator. It is linearised "
    "at the middle of its training data, and has no steady gain."
)


def check_states(model: Model) -> None:
    if (size := sum(member.plant.state_size for member in model.members)) > _MOST_STATES:
        raise LimitExceeded(
            f"The model has {size:,} states, and the limit for `linearize` is {_MOST_STATES:,}. "
            "Train one with shorter delays or fewer members."
        )


@numerics()
def linearize(predictor: Predictor, request: LinearizeRequest) -> dict[str, object]:
    """The reply, for orjson with `OPT_SERIALIZE_NUMPY`."""
    model, inputs, targets = predictor.model, predictor.inputs, predictor.targets
    check_states(model)
    rest, row = Rest(predictor, request.start), _held_row(predictor, request)
    signals = rest.signals(row[None])
    notices = rest.notices_for(signals)
    state = rest.state(signals)
    if not (has_rest := state is not None or not model.is_dynamic):
        notices.append(_NO_REST)
        memory = max(member.dynamics.memory for member in model.members)
        state = joint_state(run_members(model, signals.repeat(memory, axis=0), None))
    there = predictor.run(signals, state, Query())
    if there.novelty is not None and there.novelty[0] > 1.0:
        notices.append("The training data had few or no rows like this point, so do not trust it.")

    numbers = [n for n, coding in enumerate(model.inputs) if isinstance(coding, NumberCoding)]
    names, places = [inputs.names[n] for n in numbers], spans(model.inputs)
    columns = [places[n].start for n in numbers]
    a, b, c, d = _plant_matrices(model, signals, state)
    b, c = b[:, columns] / inputs.scale[columns], c * targets.scale[:, None]
    d = d[:, columns] * targets.scale[:, None] / inputs.scale[columns]
    predictor.check_finite(np.concatenate([x.ravel() for x in (a, b, c, d)])[None])

    step, unit = _step_and_unit(model)
    poles = np.linalg.eigvals(a).astype(complex)
    poles = poles[np.argsort(-np.abs(poles), kind="stable")]
    frequencies = np.array(request.frequencies or _frequencies(poles) / step)
    if frequencies.max() * step > 0.5 * (1.0 + 1e-9):
        raise InvalidInput(
            f"The highest frequency that this model has is {0.5 / step:.6g}, half a cycle in each "
            "step. Give lower ones, in cycles and not radians.",
            "/frequencies",
        )
    predictor.check_result(len(frequencies), 2 * d.size)
    response = _response(a, b, c, d, np.exp(2j * np.pi * step * np.append(0.0, frequencies)))
    gains, response = response[..., 0].real, response[..., 1:]
    return {
        "model": predictor.model_id,
        "inputs": dict(zip(inputs.names, labelled(model.inputs, row.tolist()), strict=True)),
        "outputs": dict(zip(targets.signal_names, there.outputs[0].tolist(), strict=True)),
        "input_names": names,
        "output_names": targets.signal_names,
        **{"A": a, "B": b, "C": c, "D": d, "step": step, "time_unit": unit},
        "poles": np.column_stack([poles.real, poles.imag]),
        "steady_gain": {
            target: {name: {"value": x, "stderr": None} for name, x in zip(names, own, strict=True)}
            if has_rest
            else None
            for target, own in zip(targets.signal_names, gains.tolist(), strict=True)
        },
        "frequency_response": {
            "frequencies": frequencies,
            "magnitude": np.abs(response),
            "phase": np.degrees(np.unwrap(np.angle(response))),
        },
    } | ({"notices": notices} if notices else {})


def _held_row(predictor: Predictor, request: LinearizeRequest) -> Floats:
    coder = predictor.inputs
    row = usual_row(coder)
    for column, value, pointer in named(request.at, coder.names, "at", "an input"):
        row[column] = coder.cell(column, value, "/at", coder.names[column])
        check_size(signals_of(coder, row[None]), pointer)
    return row


def _plant_matrices(
    model: Model, signals: Floats, state: Floats | None
) -> tuple[Floats, Floats, Floats, Floats]:
    """Scaled, with only the states that reach an output. A median has only its middle members'."""
    plants = replace(model, members=tuple(replace(m, dynamics=m.plant) for m in model.members))
    if state is not None:
        pairs = zip(model.members, model.state_spans, strict=True)
        state = np.concatenate([state[span][: member.plant.state_size] for member, span in pairs])
    _, (a,), (b,), (c,), (d,) = joint_linearization(plants, signals, state)
    kept: Mask = np.zeros(len(a), bool)
    newest = c.any(axis=0)
    while newest.any():
        kept |= newest
        newest = a[newest].any(axis=0) & ~kept
    return a[np.ix_(kept, kept)], b[kept], c[:, kept], d


def _step_and_unit(model: Model) -> tuple[float, str | None]:
    step = model.clock.step
    if step is None or isinstance(step, str):
        return 1.0, step
    return step, "s" if model.clock.dates else model.clock.unit


def _frequencies(poles: Complex) -> Floats:
    """In cycles per step, from a tenth of the slowest pole's."""
    slowest = np.abs(np.log(poles[poles != 0.0])).min(initial=np.inf) / (2 * np.pi)
    return np.geomspace(np.clip(slowest / 10, *_LOWEST), 0.5, FREQUENCIES)


def _response(a: Floats, b: Floats, c: Floats, d: Floats, points: Complex) -> Complex:
    """(outputs, inputs, points): C (zI − A)⁻¹ B + D. With A triangular, each z costs only n²."""
    response = np.repeat(d[:, :, None], len(points), axis=2).astype(complex)
    if not b.size:
        return response
    triangle, basis = schur(a, output="complex")
    into, out_of, poles = basis.conj().T @ b, c @ basis, triangle.diagonal().copy()
    shifted = np.asfortranarray(-triangle)
    for number, point in enumerate(points):
        check()
        np.fill_diagonal(shifted, point - poles)
        if shifted.diagonal().all():
            response[..., number] += out_of @ solve_triangular(shifted, into, check_finite=False)
        else:
            response[..., number] = np.inf
    return response
