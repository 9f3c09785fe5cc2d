"""Learns a calendar: for each season that helps, the targets' usual departure in each slot of it.

A profile is the mean by slot, once the inputs' effects and the level are taken out. The odd and the
even cycles give two such means. Their difference is noise, and each harmonic is shrunk by its share
of that, so a few cycles give a smooth profile and many give a sharp one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from netfit_engine.base.arrays import Floats, Ints, Mask
from netfit_engine.data.calendar import PERIODS, Calendar, Profile, Season, Slots
from netfit_engine.data.samples import Samples
from netfit_engine.data.zones import DAY
from netfit_engine.seasons.evidence import (
    MOST_TARGETS,
    features_of,
    foretells,
    inputs_repeat,
    regressed,
    split_by_inputs,
)

LEAST_CYCLES = 1.5
_MOST_SLOTS: dict[Season, int] = {"day": 1440, "week": 672}
_DATE_ORIGIN = -671.875 * DAY
"""Just before 1 March 1968. Years of 365.25 days from here keep each date in one slot."""
_MOST_ROWS = 30_000
_LEAST_SHARE = 0.01
"""Of the variance that the inputs explain. A fainter season is not worth needing the time for."""
_NOISE_HARMONICS = 9
_CAUTION = 1.5
_PASSES = 3


class Choice(NamedTuple):
    """The seasons of a calendar, and the targets that have a signal in it."""

    seasons: list[Slots]
    targets: list[int]


def possible_seasons(times: Floats, step: float | None) -> list[Slots]:
    """Those that the times divide, and go through often enough. Static rows have no `step`."""
    distinct = np.unique(times[~np.isnan(times)][:: len(times) // 2**20 + 1])
    if len(distinct) < 8:
        return []
    step, first, found = step or float(np.median(np.diff(distinct))), distinct[0], []
    for season, period in PERIODS.items():
        if period < 1.9 * step or distinct[-1] - first < LEAST_CYCLES * period:
            continue
        if season == "year" and step < 1.5 * DAY:
            seconds, origin = float(DAY), _DATE_ORIGIN + first % DAY
        else:
            seconds = period / min(round(period / step), _MOST_SLOTS.get(season, 366))
            origin = first - first % seconds + first % step - step / 2  # rows lie mid-slot
        found.append(Slots(season=season, origin=origin, seconds=seconds))
    return found


def helpful(samples: Samples, seasons: Sequence[Slots]) -> Choice:
    """A season must tell what the inputs and the shorter seasons cannot."""
    times, features, targets = _in_order(samples, np.ones(len(samples.targets), bool))
    explained, rest = split_by_inputs(features, targets[:, :MOST_TARGETS], times)
    used = np.zeros((len(seasons), rest.shape[1]), bool)
    for target, is_known in enumerate(~np.isnan(rest.T)):
        when, series, caused = times[is_known], rest[is_known, target], explained[is_known, target]
        for number, slots in enumerate(seasons if len(when) >= 16 else ()):
            cycles = _Cycles(slots, when)
            if inputs_repeat(caused, cycles.rows):
                continue
            profile, guide = cycles.fit(series)
            is_large = profile.var() > _LEAST_SHARE * caused.var()
            if is_large and foretells(guide, series, cycles.rows):
                used[number, target], series = True, series - profile[cycles.places]
    chosen = [slots for slots, targets in zip(seasons, used, strict=True) if targets.any()]
    return Choice(chosen, np.flatnonzero(used.any(axis=0)).tolist())


def learned(samples: Samples, rows: Mask, choice: Choice, zone: str | None) -> Calendar:
    """From these rows. An input's own season is told from the targets' by how both vary about
    theirs (Frisch and Waugh)."""
    times, features, targets = _in_order(samples, rows)
    tables = [np.zeros((len(choice.targets), slots.count)) for slots in choice.seasons]
    for signal, target in enumerate(targets.T[choice.targets]):
        if not (is_known := ~np.isnan(target)).any():
            continue
        when = times[is_known]
        seasons = [_Cycles(slots, when) for slots in choice.seasons]
        line = (when - when.mean()) / (when.std() or 1.0)
        plain = about = np.column_stack([features[is_known], line, target[is_known]])
        for cycles in seasons:
            about = np.column_stack([x - cycles.means(x)[cycles.places] for x in about.T])
        series = plain[:, -1] - plain[:, :-1] @ regressed(about[:, :-1], about[:, -1:])[:, 0]
        for table, cycles in zip(tables, seasons, strict=True):
            table[signal] = cycles.fit(series)[0]
            series = series - table[signal, cycles.places]
    pairs = zip(choice.seasons, tables, strict=True)
    profiles = [Profile(**dict(slots), values=table.tolist()) for slots, table in pairs]
    return Calendar(time_zone=zone, profiles=profiles)


def _in_order(samples: Samples, rows: Mask) -> tuple[Floats, Floats, Floats]:
    """The times, the inputs' features and the targets of a bounded number of those rows."""
    assert samples.times is not None
    chosen = np.flatnonzero(rows & ~np.isnan(samples.times))
    if len(chosen) > _MOST_ROWS:  # evenly spaced ones could miss most slots
        parts = np.linspace(0, len(chosen), _MOST_ROWS + 1).astype(np.int64)
        chosen = chosen[np.random.default_rng(0).integers(parts[:-1], parts[1:])]
    chosen = chosen[np.argsort(samples.times[chosen], kind="stable")]
    return samples.times[chosen], features_of(samples.inputs[chosen]), samples.targets[chosen]


@dataclass(frozen=True)
class _Cycles:
    """Ascending times, in the cycles of one season."""

    slots: Slots
    times: Floats

    @cached_property
    def places(self) -> Ints:
        return self.slots.at(self.times)

    @cached_property
    def _windows(self) -> tuple[Ints, Ints]:
        """For each row, the first and the last of the cycle around it."""
        half = self.slots.period / 2
        middles = self.times.clip(self.times[0] + half, self.times[-1] - half)
        firsts, stops = np.searchsorted(self.times, [middles - half, middles + half])
        return firsts, np.maximum(stops, firsts + 1)

    @cached_property
    def rows(self) -> int:
        """In a typical cycle."""
        return int(np.median(self._windows[1] - self._windows[0]))

    def means(self, series: Floats, rows: Mask | slice = slice(None)) -> Floats:
        """By slot; NaN where it has no row."""
        counts = np.bincount(self.places[rows], minlength=self.slots.count)
        sums = np.bincount(self.places[rows], series[rows], self.slots.count)
        return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)

    def fit(self, series: Floats) -> tuple[Floats, Floats]:
        """The profile and, for each row, the mean of its slot in cycles of the other parity."""
        (firsts, stops), rough = self._windows, np.zeros(self.slots.count)
        for _ in range(_PASSES):  # where rows are absent, a cycle's mean holds some of the season
            sums = np.append(0.0, np.cumsum(series - rough[self.places]))
            departures = series - (sums[stops] - sums[firsts]) / (stops - firsts)
            rough = self.means(departures)
        is_odd = (self.times - self.times[0]) // self.slots.period % 2 == 1
        odd, even = self.means(departures, is_odd), self.means(departures, ~is_odd)
        guide = np.where(is_odd, even[self.places], odd[self.places])
        seen = np.flatnonzero(~np.isnan(rough))
        profile = _shrunk(rough[seen], (odd - even)[seen] / 2)
        return np.interp(np.arange(len(rough)), seen, profile, period=len(rough)), guide


def _shrunk(values: Floats, noise: Floats) -> Floats:
    """With a mean of zero. The noise is NaN where it is not known."""
    harmonics, known = np.fft.rfft(values), max(float(np.mean(~np.isnan(noise))), 1e-9)
    noise_power = np.abs(np.fft.rfft(np.nan_to_num(noise))[1:]) ** 2 / known
    noise_power = uniform_filter1d(noise_power, _NOISE_HARMONICS)
    kept = 1.0 - _CAUTION * noise_power / (np.abs(harmonics[1:]) ** 2 + 1e-30)
    return np.fft.irfft(harmonics * np.append(0.0, kept.clip(0.0)), len(values))
