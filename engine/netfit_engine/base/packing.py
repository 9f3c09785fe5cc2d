"""Arrays inside JSON documents, bit for bit: checkpoints and trial results."""

import base64
from typing import Annotated

import numpy as np
from pydantic import ConfigDict, PlainSerializer, PlainValidator

from netfit_engine.base.arrays import Floats
from netfit_engine.base.schema import Document


def _pack(array: Floats) -> str:
    return base64.b64encode(array.astype("<f8").tobytes()).decode()


def _unpack(value: Floats | str) -> Floats:
    return np.frombuffer(base64.b64decode(value), "<f8").copy() if isinstance(value, str) else value


Vector = Annotated[Floats, PlainValidator(_unpack), PlainSerializer(_pack, when_used="json")]


class Packed(Document):
    """An internal document, which may hold vectors and infinite errors."""

    model_config = ConfigDict(extra="forbid", ser_json_inf_nan="strings")
