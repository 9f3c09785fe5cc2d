"""A job's errors in the one measure that is shown to people."""

from math import sqrt
from typing import NamedTuple, Self

from netfit_engine.data.encoding import NumberCoding
from netfit_engine.data.samples import Samples
from netfit_engine.training.monitor import HistoryEntry, MeasureName


class Measure(NamedTuple):
    name: MeasureName
    scale: float = 1.0

    @classmethod
    def of(cls, samples: Samples, *, is_search: bool) -> Self:
        target, *others = samples.target_codings
        if not isinstance(target, NumberCoding):
            return cls("wrong_labels" if is_search else "cross_entropy")
        return cls("scaled_rmse") if others else cls("rmse", target.scale)

    def of_mean(self, error: float | None) -> float | None:
        """From a mean error of the scaled targets."""
        if error is None or self.name == "cross_entropy":
            return error
        return self.scale * sqrt(error)

    def added_to(self, entry: HistoryEntry, mean_error: float | None = None) -> HistoryEntry:
        """`mean_error` is that of training, where it compares with the held-out one."""
        training, held_out = self.of_mean(mean_error), self.of_mean(entry.validation_error)
        return entry.replace(measure=self.name, training=training, held_out=held_out)
