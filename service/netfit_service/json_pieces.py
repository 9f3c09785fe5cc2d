"""Cuts the long arrays out of a JSON text, in pieces that can be parsed one at a time.

Parsers hold the GIL for a whole call, so one call on a large body would stall every other
request. Nothing is validated here: the pieces and the remainder are JSON if the text is.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numba import types
from numpy.typing import NDArray

from netfit_engine.arrays import Ints
from netfit_engine.kernels.compiling import INDICES, INT, kernel

PIECE_BYTES = 2**17
_DEEPEST = 16
_QUOTE, _BACKSLASH, _COMMA, _OPEN_ARRAY, _CLOSE_ARRAY, _OPEN_OBJECT, _CLOSE_OBJECT = b'"\\,[]{}'
_TEXT = types.Array(types.uint8, 1, "C", readonly=True)


@dataclass(frozen=True)
class LongArray:
    text: memoryview
    cuts: list[int]
    """The positions of its opening bracket, of some of its commas and of its closing bracket."""

    def pieces(self) -> Iterator[bytes]:
        """Arrays that hold its items in order. The last ends as the text ends it, even wrongly."""
        for start, stop in pairwise(self.cuts):
            end = self.text[stop : stop + 1] if stop == self.cuts[-1] else b"]"
            yield b"".join((b"[", self.text[start + 1 : stop], end))


def long_arrays(body: bytes) -> list[LongArray]:
    """In order. None lies within another. One that never closes ends with the text."""
    found = np.empty(3 * (len(body) // PIECE_BYTES + 1), np.int64)
    opened = np.empty(_DEEPEST, np.int64)
    count = _find_cuts(np.frombuffer(body, np.uint8), opened, found, PIECE_BYTES)
    arrays, cuts = [], []
    for position in found[:count].tolist():
        cuts.append(position)
        if len(cuts) > 1 and body[position] != _COMMA:
            arrays.append(LongArray(memoryview(body), cuts))
            cuts = []
    return [*arrays, LongArray(memoryview(body), [*cuts, len(body)])] if cuts else arrays


@kernel((_TEXT, INDICES, INDICES, INT))
def _find_cuts(text: NDArray[np.uint8], opened: Ints, cuts: Ints, spacing: int) -> int:
    """Fills `cuts` and returns their number. `opened` is room for the brackets still open."""
    count, depth, cut_depth, last_cut, position = 0, 0, -1, -1, 0
    while position < len(text):
        byte = text[position]
        if byte == _COMMA:
            if position - last_cut > spacing and 0 < depth <= len(opened):
                start = opened[depth - 1]
                is_long = position - start > spacing and text[start] == _OPEN_ARRAY
                if cut_depth < 0 and is_long and start > last_cut:
                    cuts[count], count, cut_depth = start, count + 1, depth
                if depth == cut_depth:
                    cuts[count], count, last_cut = position, count + 1, position
        elif byte == _QUOTE:
            position += 1
            while position < len(text) and text[position] != _QUOTE:
                position += 2 if text[position] == _BACKSLASH else 1
        elif byte in (_OPEN_ARRAY, _OPEN_OBJECT):
            if 0 <= depth < len(opened):
                opened[depth] = position
            depth += 1
        elif byte in (_CLOSE_ARRAY, _CLOSE_OBJECT):
            if depth == cut_depth:
                cuts[count], count, last_cut, cut_depth = position, count + 1, position, -1
            depth -= 1
            if depth <= 0:
                break
        position += 1
    return count
