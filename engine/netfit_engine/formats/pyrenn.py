"""Models to and from the CSV that pyrenn's `saveNN` writes and its `loadNN` reads.

The file is a label line and a value line for each of `_FIELDS`, then `w` and one weight on each
line. pyrenn's matrices are destination × source in column-major order, which is a graph's order.
"""

from math import isfinite
from typing import Any

import numpy as np
from pydantic import ValidationError

from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.limits import Limits
from netfit_engine.data.encoding import NumberCoding
from netfit_engine.dynamics.graph_dynamics import GraphDynamics
from netfit_engine.families.mlp import Mlp
from netfit_engine.families.narx import Narx
from netfit_engine.formats.checks import SMALLER, check_columns, check_delay, check_size
from netfit_engine.formats.pyrenn_form import in_pyrenn_form
from netfit_engine.graph import Graph
from netfit_engine.model.coder import Coder
from netfit_engine.model.model import Member, Model

_FIELDS = ("nn", "dIn", "dIntern", "dOut", "normP", "normY")
_SEPARATORS = ", \t\r\n"


def load(data: bytes, limits: Limits) -> Model:
    lines = data.decode("ascii", errors="replace").split("\n", 2 * len(_FIELDS) + 1)
    for number, label in enumerate((*_FIELDS, "w")):
        if len(lines) <= 2 * number + 1 or lines[2 * number].strip(_SEPARATORS) != label:
            raise _wrong(f"line {2 * number + 1} must be `{label}`, with its values after it")
    texts = dict(zip((*_FIELDS, "w"), lines[1::2], strict=True))
    for label in _FIELDS:
        check_columns(texts[label].strip(_SEPARATORS).count(","), limits)
    sizes, *delays = (_whole_numbers(texts[label], label) for label in _FIELDS[:4])
    if len(sizes) < 2 or min(sizes) < 1:
        raise _wrong("`nn` must list the inputs, any hidden layers and the outputs, each above 0")
    check_columns(sizes[0] + sizes[-1], limits)
    graph, network = _graph(sizes, delays, limits)

    count = texts["w"].strip().count("\n") + 1
    limits.check("max_weights", count, found=f"The file has {count:,} weights", mend=SMALLER)
    weights = np.array(_numbers(texts["w"], "w"))
    if len(weights) != graph.weight_count:
        raise _wrong(f"it has {len(weights):,} weights, and its network {graph.weight_count:,}")
    return Model(
        _codings(texts["normP"], "normP", "x", graph.inputs),
        _codings(texts["normY"], "normY", "y", graph.outputs),
        (Member(GraphDynamics(graph), weights, "zero", network),),
        min_history=max(delays[0] + delays[2], default=0),
    )


def _wrong(cause: str) -> InvalidInput:
    return InvalidInput(
        f"The pyrenn file cannot be read: {cause}. Use it as pyrenn's saveNN wrote it."
    )


def _numbers(text: str, label: str) -> list[float]:
    try:
        numbers = [float(word) for word in text.replace(",", " ").split()]
    except ValueError:
        raise _wrong(f"`{label}` holds something other than numbers") from None
    if not all(map(isfinite, numbers)):
        raise _wrong(f"`{label}` holds a number that is not finite")
    return numbers


def _whole_numbers(text: str, label: str) -> list[int]:
    numbers = _numbers(text, label)
    if any(number % 1 for number in numbers):
        raise _wrong(f"`{label}` must hold whole numbers")
    return [int(number) for number in numbers]


def _graph(sizes: list[int], delays: list[list[int]], limits: Limits) -> tuple[Graph, Mlp | Narx]:
    check_delay(max(max(listed, default=0) for listed in delays), limits)
    loops = len(sizes) * (len(sizes) - 1) // 2 * len(delays[1])
    found = f"Between all pairs of layers, `dIntern` makes {loops:,} delays"
    limits.check("max_delay", loops, found=found, mend=SMALLER)
    options: dict[str, Any] = {"hidden": sizes[1:-1], "bypass": False}
    if delays != [[0], [], []]:
        options |= dict(zip(_FIELDS[1:4], delays, strict=True))
    try:
        network = Narx(**options) if "dIn" in options else Mlp(**options)
    except ValidationError as error:
        fault = error.errors()[0]
        field = "nn" if fault["loc"][0] == "hidden" else fault["loc"][0]
        raise _wrong(f"in `{field}`: {fault['msg'].rstrip('.')}") from None
    graph = network.graph(sizes[0], sizes[-1])
    check_size([graph], limits)
    return graph, network


def _codings(text: str, label: str, prefix: str, count: int) -> tuple[NumberCoding, ...]:
    scales = _numbers(text, label)
    if len(scales) != count or min(scales) <= 0:
        raise _wrong(f"`{label}` must hold {count} numbers above 0")
    return tuple(
        NumberCoding(name=f"{prefix}{number + 1}", offset=0.0, scale=scale)
        for number, scale in enumerate(scales)
    )


def dump(model: Model) -> bytes:
    """Raises InvalidInput unless pyrenn, given the file, predicts the same as the model."""
    network, weights = in_pyrenn_form(model)
    values = (
        [len(model.inputs), *network.hidden, len(model.targets)],
        network.input_delays,
        network.internal_delays,
        network.output_delays,
        Coder(model.inputs).scale.tolist(),
        Coder(model.targets).scale.tolist(),
    )
    lines = [
        f"{label}\n{','.join(map(repr, listed)) or ','}"
        for label, listed in zip(_FIELDS, values, strict=True)
    ]
    return "\n".join([*lines, "w", *map(repr, weights.tolist()), ""]).encode()
