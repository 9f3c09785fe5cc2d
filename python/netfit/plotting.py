"""A model's fit to measured data, as a Matplotlib figure."""

from typing import TYPE_CHECKING, Any

import numpy as np

from netfit.documents import Document, given
from netfit.errors import MissingExtra, warn
from netfit.limits import current_limits
from netfit.tables import Data, Source, take_reading_options
from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.encoding import match_columns
from netfit_engine.data.logs import spelled
from netfit_engine.data.table import Table

try:
    from matplotlib import pyplot
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
except ModuleNotFoundError as error:
    raise MissingExtra.of("Matplotlib", "plot") from error

if TYPE_CHECKING:
    from netfit.model import Model

_MOST_TARGETS = 12
_MOST_COUNTS_WRITTEN = 20


class FitFigure(Figure):
    def _repr_mimebundle_(self, **_: object) -> None:
        """A notebook shows a cell's value, and then each open figure. This shows it once."""
        if "inline" in pyplot.get_backend():
            pyplot.close(self)


def plot_fit(model: "Model", data: Data, options: Document) -> Figure:
    if model.classes:
        return _confusion(model.evaluate(data, **options)["targets"][model.targets[0]])
    reading = take_reading_options(given(**options))
    time_column = options.get("time_column") or model.clock.time_column
    table, _ = Source.of(data, reading, [*model.targets, time_column or ""]).read(current_limits())
    time_column = spelled(time_column, [table])
    targets = model.targets[:_MOST_TARGETS]
    measured = [table.columns[name].values for name in match_columns(targets, table)]
    result = model.predict(data, **options)
    if len(model.targets) > _MOST_TARGETS:
        warn([f"Only the first {_MOST_TARGETS} targets are drawn."])

    if model.dynamic:
        figure = _figure(9, 4 * len(targets))
        ratios = [3, 1] * len(targets)
        panels = figure.subplots(len(ratios), sharex=True, height_ratios=ratios).reshape(-1, 2)
        panels[-1, 1].set_xlabel(time_column or "row", parse_math=False)
    else:
        figure = _figure(9, 3.6 * len(targets))
        panels = figure.subplots(len(targets), 2, squeeze=False)
    for name, values, (main, residual) in zip(targets, measured, panels, strict=True):
        predicted = np.asarray(result[name], dtype=float)
        bounds = []
        if options.get("interval"):
            bounds = [np.asarray(result[name + end], dtype=float) for end in ("_lower", "_upper")]
        if model.dynamic:
            _over_time(main, residual, _times(table, time_column), values, predicted, bounds)
        else:
            _scatter(main, residual, values, predicted, bounds)
        errors = (values - predicted)[np.isfinite(values - predicted)]
        rmse = f": RMSE {np.sqrt(np.mean(errors**2)):.4g}" if len(errors) else ""
        main.set_title(name + rmse, loc="left", parse_math=False)
        residual.axhline(0, color="0.6", linewidth=0.8)
        residual.set_ylabel("residual")
    return figure


def plot_learned(terms: list[Document] | None) -> Figure:
    curves = [(term["term"], curve) for term in terms or () for curve in term["curves"]]
    if not curves:
        raise InvalidInput("This model has no `net` term to draw. `plot` draws its fit to data.")
    if len(curves) > _MOST_TARGETS:
        warn([f"Only the first {_MOST_TARGETS} curves are drawn."])
    curves = curves[:_MOST_TARGETS]
    figure = _figure(7, 3.2 * len(curves))
    for (term, curve), (axes,) in zip(
        curves, figure.subplots(len(curves), squeeze=False), strict=True
    ):
        at, value = curve["at"], np.array(curve["value"])
        axes.axhline(0, color="0.6", linewidth=0.8)
        axes.plot(at, value, color="C0")
        if curve["stderr"]:
            reach = 2 * np.array(curve["stderr"])
            axes.fill_between(at, value - reach, value + reach, color="C0", alpha=0.2, lw=0)
        others = "".join(f", {name} = {x:.4g}" for name, x in curve["others"].items())
        axes.set_title(f"{term} ± 2 standard errors{others}", loc="left", parse_math=False)
        axes.set_xlabel(curve["argument"], parse_math=False)
    return figure


def _figure(width: float, height: float) -> Figure:
    return pyplot.figure(figsize=(width, height), layout="constrained", FigureClass=FitFigure)


def _times(table: Table, time_column: str | None) -> Any:
    if time_column is None:
        return np.arange(table.rows)
    column = table.columns[match_columns([time_column], table)[0]]
    if column.summary.type == "time":
        return (column.values * 1e6).astype("datetime64[us]")
    return column.values


def _over_time(
    main: Axes,
    residual: Axes,
    times: Any,
    measured: Floats,
    predicted: Floats,
    bounds: list[Floats],
) -> None:
    # A line leaves out a measurement that has a gap on each side.
    marker = "." if np.isnan(measured).any() else ""
    main.plot(times, measured, color="0.45", linewidth=1, marker=marker, label="measured")
    main.plot(times, predicted, color="C0", linewidth=1.4, label="predicted")
    if bounds:
        main.fill_between(
            times, bounds[0], bounds[1], color="C0", alpha=0.2, lw=0, label="interval"
        )
    main.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderaxespad=0)
    residual.plot(times, measured - predicted, color="C0", linewidth=0.8, marker=marker)


def _scatter(
    main: Axes, residual: Axes, measured: Floats, predicted: Floats, bounds: list[Floats]
) -> None:
    if bounds:
        order = np.argsort(predicted)
        lower, upper = (bound[order] for bound in bounds)
        main.fill_between(predicted[order], lower, upper, color="C0", alpha=0.2, lw=0)
    main.plot(predicted, measured, ".", color="C0", alpha=0.6)
    centre = float(np.nanmean(predicted))
    main.axline((centre, centre), slope=1, color="0.6", linewidth=0.8)
    main.set(xlabel="predicted", ylabel="measured")
    residual.plot(predicted, measured - predicted, ".", color="C0", alpha=0.6)
    residual.set_xlabel("predicted")


def _confusion(scores: Document) -> Figure:
    if scores["confusion_matrix"] is None:
        raise InvalidInput("There is no confusion matrix to draw. `evaluate` gives the errors.")
    counts, labels = np.array(scores["confusion_matrix"]), list(map(str, scores["classes"]))
    figure = _figure(5, 4.5)
    axes = figure.subplots()
    axes.imshow(counts, cmap="Blues", vmin=0)
    axes.set(xlabel="predicted", ylabel="measured", title=f"Accuracy {scores['accuracy']:.1%}")
    if len(labels) <= _MOST_COUNTS_WRITTEN:
        axes.set_xticks(range(len(labels)), labels, parse_math=False, rotation=45, ha="right")
        axes.set_yticks(range(len(labels)), labels, parse_math=False)
        for (row, column), count in np.ndenumerate(counts):
            color = "white" if count > counts.max() / 2 else "black"
            axes.text(column, row, str(count), color=color, ha="center", va="center")
    return figure
