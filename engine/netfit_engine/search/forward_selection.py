"""Static members, chosen one at a time by the error of their mean (Caruana and others 2004).

A network that overfits ranks low alone. If its errors are its own, it may still add more to a mean
than a second copy of the best one.
"""

from collections.abc import Sequence
from math import inf
from statistics import fmean

from netfit_engine.search.policy import POLICY
from netfit_engine.training.held_out import Validated


def forward_selection(folds: Sequence[Validated], most: int) -> list[int]:
    """Places in each fold's outputs, in the order of their choice. Every fold has the same
    candidates, so that all held-out rows take part in each choice."""

    def error(places: list[int]) -> float:
        return fmean(rows.squared_error([outputs[n] for n in places]) for rows, outputs in folds)

    chosen: list[int] = []
    others, least = list(range(len(folds[0][1]))), inf
    while others and len(chosen) < most:
        reached, place = min((error([*chosen, other]), other) for other in others)
        if reached > POLICY.price_of_variety * least:
            break
        least = min(least, reached)
        chosen.append(place)
        others.remove(place)
    return chosen
