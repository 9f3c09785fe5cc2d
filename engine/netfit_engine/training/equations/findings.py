"""What a fit says of its equations: parameters, initial states, and what the nets learned."""

from dataclasses import replace
from typing import Literal

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.equations.loss import EquationLoss
from netfit_engine.equations.system import Net
from netfit_engine.equations.tapes import tabulated
from netfit_engine.equations.terms import Term, derivatives, substituted
from netfit_engine.model.estimates import Curve, Estimate, LearnedTerm, ParameterEstimate
from netfit_engine.model.model import Model
from netfit_engine.training.equations.covariance import Covariance, covariance_of
from netfit_engine.training.equations.nets import arguments_along
from netfit_engine.training.held_out import error_quantiles
from netfit_engine.training.run import Run

_CURVE_POINTS = 101
_INSEPARABLE = 0.99
_LOOSE = 0.5
"""Two numbers that correlate so well are named if both errors pass this share of their values."""


def with_findings(model: Model, loss: EquationLoss, run: Run, *, is_white: bool) -> Model:
    system, (member,), point = loss.program.system, model.members, run.best.point
    penalties = run.penalties if run.best.stage == run.now.stage else np.zeros(len(point))
    covariance = covariance_of(loss, point, penalties, is_white=is_white)
    if covariance and run.stop_reason not in ("converged", "error_goal"):
        # A fit that was cut short may be off by as much as it had still to go.
        covariance = covariance._replace(root=np.vstack([covariance.root, covariance.remaining]))
    found = _Findings(loss, point, covariance)
    estimates = {name: found.shared(place) for place, name in enumerate(system.parameters)}
    estimates |= {system.variables[n].name: found.start(n) for n in system.unknown_starts}
    if covariance:
        own = np.zeros((len(loss.freedom.own), len(member.weights)))
        for row, variable in zip(own, loss.freedom.own, strict=True):
            if variable >= len(system.states):
                row[system.shared + variable] = found.start(variable).stderr or 0.0
        member = replace(member, weight_errors=np.vstack([found.root, own[own.any(axis=1)]]))
    if covariance and not (system.is_dynamic or loss.models_noise):
        model = replace(model, held_out_errors=_left_out_errors(loss, point, covariance))
    arguments = arguments_along(loss, point) if system.nets else []
    return replace(
        model,
        members=(member,),
        parameters={name: estimates[name] for name in system.spec.parameters},
        initial_states={name: estimates[name] for name in system.spec.states if name in estimates},
        learned=[found.term(*pair) for pair in zip(system.nets, arguments, strict=True)],
    )


def _left_out_errors(loss: EquationLoss, point: Floats, covariance: Covariance) -> Floats | None:
    """Each row's error had it been left out. They give intervals where no row could be reserved."""
    errors = loss.local(point).residuals / loss.roots / (1.0 - covariance.leverages).clip(1e-3)
    return error_quantiles(
        errors[loss.series.outputs == n] for n in range(len(loss.program.targets))
    )


def _number(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


class _Findings:
    def __init__(self, loss: EquationLoss, point: Floats, covariance: Covariance | None) -> None:
        self._loss, self._system, self.is_known = loss, loss.program.system, covariance is not None
        self._weights, self._starts = loss.unpacked(point)
        count, shared, own = loss.weight_count, *loss.freedom
        slopes = loss.chart.slopes(loss.chart.values(point))
        self.root = np.zeros((len(covariance.root) if covariance else 0, count))
        self._errors, self._ties = np.full(count, np.nan), np.zeros((count, count), bool)
        self._start_errors = np.full(self._starts.shape, np.nan)
        if covariance:
            self.root[:, shared] = covariance.root * slopes[shared]
            self._ties[shared[:, None], shared] = covariance.ties
            errors = np.linalg.norm(self.root, axis=0)
            self._errors[shared] = np.where(covariance.ties.diagonal(), np.nan, errors[shared])
            is_loose = self._errors > _LOOSE * np.abs(self._weights)
            are_alike = np.abs(self.root.T @ self.root) > _INSEPARABLE * np.outer(errors, errors)
            self._ties |= are_alike & np.outer(is_loose, is_loose)
            own_slopes = slopes[count:].reshape(len(self._starts), len(own))
            self._start_errors[:, own] = covariance.own_errors * own_slopes
        self._names = dict(enumerate(self._system.parameters))
        self._names |= dict(
            enumerate([v.name for v in self._system.variables], self._system.shared)
        )

    def _bound(self, place: int, values: Floats) -> Literal["min", "max"] | None:
        _, low, high = self._loss.chart
        return (
            "min" if values.min() <= low[place] else "max" if values.max() >= high[place] else None
        )

    def shared(self, place: int) -> ParameterEstimate:
        others = [name for n, name in self._names.items() if self._ties[place, n] and n != place]
        return ParameterEstimate(
            value=self._weights[place],
            stderr=_number(self._errors[place]),
            at_bound=self._bound(place, self._weights[place : place + 1]),
            confounded_with=others or None,
        )

    def start(self, variable: int) -> ParameterEstimate:
        """Of several sequences: their mean, and its standard error from their spread."""
        place, begins = self._system.shared + variable, self._loss.begins
        if variable not in self._loss.freedom.own:
            return self.shared(place)
        values, errors = self._starts[begins, variable], self._start_errors[begins, variable]
        each = [Estimate(value=v, stderr=_number(e)) for v, e in zip(values, errors, strict=True)]
        error = values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else errors[0]
        return ParameterEstimate(
            value=values.mean(),
            stderr=None if np.isnan(errors).all() else _number(error),
            at_bound=self._bound(place, values),
            by_sequence=each if len(each) > 1 else None,
        )

    def term(self, net: Net, arguments: Floats) -> LearnedTerm:
        slots = [Term("slot") for _ in net.arguments]
        (value,) = substituted([net.value], dict(zip(net.entries, slots, strict=True)))
        terms = [value, *derivatives([value], net.weights)[0]]
        medians, count = np.median(arguments, axis=0), len(slots)
        rows = np.tile(medians, (count, _CURVE_POINTS, 1))
        for number, values in enumerate(arguments.T):
            rows[number, :, number] = np.linspace(values.min(), values.max(), _CURVE_POINTS)
        table = tabulated(
            terms, slots, rows.reshape(-1, count), self._system.weights, self._weights
        )
        root = self.root[:, [self._system.places[weight] for weight in net.weights]]
        errors = np.linalg.norm(table[:, 1:] @ root.T, axis=1).reshape(count, -1)
        curves = [
            Curve(
                argument=label,
                at=rows[number, :, number].tolist(),
                value=table[:, 0].reshape(count, -1)[number].tolist(),
                stderr=errors[number].tolist() if self.is_known else None,
                others={n: x for n, x in zip(net.labels, medians, strict=True) if n != label},
            )
            for number, label in enumerate(net.labels)
        ]
        return LearnedTerm(term=net.text, pointer=net.pointer, curves=curves)
