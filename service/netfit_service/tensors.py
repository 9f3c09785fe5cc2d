"""Between the inference protocol's tensors, JSON or binary, and the engine's queries."""

import math
import zlib
from typing import Any

import numpy as np
from starlette.responses import Response

from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput, StateMismatch
from netfit_engine.data.times import Times, can_be_dates
from netfit_engine.model.model import Model
from netfit_engine.model.query import History, Prediction, Query, State, row_ranges
from netfit_engine.operations.cost import Cost
from netfit_engine.operations.validation import validate
from netfit_service.bodies import Body
from netfit_service.replies import dump_json, in_blocks
from netfit_service.schemas.inference import (
    InferenceParameters,
    InferenceRequest,
    InputTensor,
    TensorMetadata,
)

_HEADER_LENGTH = "inference-header-content-length"
_DTYPES = {
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    "UINT8": np.dtype("u1"),
}
_NUMBERS = frozenset((int, float))
_USUAL_OUTPUTS = ("outputs", "lower", "upper", "state")
_DEFAULTS = InferenceParameters()


async def read_request(body: Body, model: Model, model_id: str) -> tuple[InferenceRequest, Query]:
    """With the binary extension, a header gives the length of the JSON, and tensors follow it."""
    content = await body.read()
    end = len(content)
    header_length = body.headers.get(_HEADER_LENGTH.encode())
    if header_length is not None:
        if not (header_length.isdigit() and len(header_length) < 16 and int(header_length) <= end):
            raise InvalidInput("Inference-Header-Content-Length must be the length of the JSON.")
        end = int(header_length)
    document = await body.parse(content[:end], "data")

    def read() -> tuple[InferenceRequest, Query]:
        request = validate(InferenceRequest, document)
        tensors = _read_tensors(request, memoryview(content)[end:])
        return request, _query(tensors, request.parameters or _DEFAULTS, model, model_id)

    return await body.run(Cost(), read)


def _read_tensors(request: InferenceRequest, rest: memoryview) -> dict[str, Floats]:
    tensors: dict[str, Floats] = {}
    for tensor in request.inputs:
        if tensor.name in tensors:
            raise InvalidInput(f"The tensor {tensor.name} is sent twice.")
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        if size is None:
            tensors[tensor.name] = _from_json(tensor)
        else:
            tensors[tensor.name], rest = _from_bytes(tensor, rest[:size], size), rest[size:]
    if rest:
        raise InvalidInput(f"{len(rest)} bytes follow the last tensor. Check `binary_data_size`.")
    return tensors


def write_reply(
    request: InferenceRequest, prediction: Prediction, name: str, version: int | None
) -> Response:
    all_binary = (request.parameters or _DEFAULTS).binary_data_output
    wanted: dict[str, bool] = {}
    for output in request.outputs or ():
        binary = output.parameters.binary_data if output.parameters else None
        wanted[output.name] = all_binary if binary is None else binary
    outputs, pieces = [], []
    for tensor in wanted or _USUAL_OUTPUTS:
        if (value := getattr(prediction, tensor)) is not None or wanted:
            described, piece = _output(tensor, value, wanted.get(tensor, all_binary))
            outputs.append(described)
            if piece is not None:
                pieces.append(piece)
    parameters = {"model": prediction.model}
    if prediction.unfamiliar:
        parameters["unfamiliar"] = row_ranges(prediction.unfamiliar)
    if prediction.notices:
        parameters["notices"] = " ".join(prediction.notices)
    reply: dict[str, Any] = {"model_name": name, "parameters": parameters, "outputs": outputs}
    if version is not None:
        reply["model_version"] = str(version)
    if request.id is not None:
        reply["id"] = request.id
    header = dump_json(reply)
    if not pieces:
        return Response(header, media_type="application/json")
    return Response(
        b"".join([header, *pieces]),
        headers={_HEADER_LENGTH: str(len(header))},
        media_type="application/octet-stream",
    )


def describe(model: Model) -> tuple[list[TensorMetadata], list[TensorMetadata]]:
    """The input and the output tensors."""
    width, targets = model.column_count, len(model.targets)
    inputs = {"inputs": [-1, width]}
    outputs = {"outputs": [-1, len(model.classes) if model.classes else targets]}
    if model.is_dynamic:
        state = {"state": [1 + model.state_size]}
        inputs |= {"history_inputs": [-1, width], "history_outputs": [-1, targets], **state}
        outputs |= state
    return _metadata(inputs), _metadata(outputs)


def _metadata(shapes: dict[str, list[int]]) -> list[TensorMetadata]:
    return [TensorMetadata(name=name, datatype="FP64", shape=shapes[name]) for name in shapes]


def _from_bytes(tensor: InputTensor, data: memoryview, size: int) -> Floats:
    dtype = _DTYPES[tensor.datatype]
    needed = math.prod(tensor.shape) * dtype.itemsize
    if not len(data) == size == needed:
        raise InvalidInput(
            f"The tensor {tensor.name} has {len(data)} bytes and a `binary_data_size` of {size}, "
            f"but {tensor.datatype} in the shape {tensor.shape} takes {needed}."
        )
    return np.frombuffer(data, dtype).astype(np.float64).reshape(tensor.shape)


def _from_json(tensor: InputTensor) -> Floats:
    data = tensor.data
    if not isinstance(data, np.ndarray):
        if data is None or not _NUMBERS.issuperset(map(type, data)):
            cells = np.array(data, dtype=object)
            if cells.ndim != 2 or not _NUMBERS.issuperset(map(type, cells.flat)):
                raise InvalidInput(
                    f"The `data` of the tensor {tensor.name} must be numbers, "
                    "flat or in equal rows."
                )
        data = np.array(data, np.float64)
    if list(data.shape) not in (tensor.shape, [math.prod(tensor.shape)]):
        raise InvalidInput(
            f"The tensor {tensor.name} has the shape {tensor.shape}, but its `data` has the shape "
            f"{list(data.shape)}."
        )
    return data.reshape(tensor.shape)


def _query(
    tensors: dict[str, Floats], parameters: InferenceParameters, model: Model, model_id: str
) -> Query:
    query = Query(steps=parameters.steps, initial=parameters.initial, interval=parameters.interval)
    query.category_indices = True
    if (state := tensors.pop("state", None)) is not None:
        if not state.size or state.flat[0] != _model_mark(model_id):
            raise StateMismatch(
                "The state tensor is from another model. Call the version that gave it, or start "
                "again from a history."
            )
        query.state = State(model_id, state.ravel()[1:])
    given, times = {}, {}
    for name, values in tensors.items():
        if values.ndim != 2:
            raise InvalidInput(f"The tensor {name} must have the shape [rows, columns].")
        if model.calendar and name != "history_outputs":
            values, times[name] = values[:, :-1], _last_column_as_times(name, values, model)
        if values.shape[1]:
            given[name] = values
        elif name == "inputs" and query.steps is None:
            query.steps = len(values)
    query.inputs = given.pop("inputs", None)
    query.times, query.history_times = times.get("inputs"), times.get("history_inputs")
    if given:
        query.history = History(given.get("history_inputs"), given.get("history_outputs"))
    if model.calendar:
        _check_timed(tensors, query)
    return query


def _last_column_as_times(name: str, values: Floats, model: Model) -> Times:
    assert model.calendar
    if values.shape[1] != model.column_count or not can_be_dates(values[:, -1]):
        raise InvalidInput(
            f"This model reads the calendar, so the tensor {name} needs {model.column_count} "
            "columns. The last is each row's time, in seconds since 1970."
        )
    return Times(values[:, -1], are_dates=True, zone=model.calendar.time_zone)


def _check_timed(tensors: dict[str, Floats], query: Query) -> None:
    """Tensors that hold only times have no other check of their length."""
    if query.times is None or query.steps not in (None, len(query.times.values)):
        raise InvalidInput(
            "This model reads the calendar. In place of `steps`, send the tensor inputs, with each "
            "row's time in seconds since 1970."
        )
    lengths = {len(rows) for name, rows in tensors.items() if name.startswith("history")}
    if len(lengths) > 1:
        raise InvalidInput("The tensors history_inputs and history_outputs need the same rows.")


def _model_mark(model_id: str) -> int:
    """The first value of a state tensor, which names its model. It is exact in FP32 too."""
    return zlib.crc32(model_id.encode()) % 2**24


def _output(name: str, value: Any, binary: bool) -> tuple[dict[str, Any], bytes | None]:
    if value is None:
        raise InvalidInput(f"This model and request give no output {name}. Leave it out.")
    if isinstance(value, State):
        value = np.append(float(_model_mark(value.model)), value.values)
    is_text = name == "labels"
    datatype, shape = ("BYTES", (len(value),)) if is_text else ("FP64", value.shape)
    described = {"name": name, "datatype": datatype, "shape": shape}
    if not binary:
        described["data"] = list(map(str, value)) if is_text else in_blocks(value.ravel())
        return described, None
    if is_text:
        texts = (str(label).encode() for label in value)
        piece = b"".join(len(text).to_bytes(4, "little") + text for text in texts)
    else:
        piece = value.astype("<f8", copy=False).tobytes()
    described["parameters"] = {"binary_data_size": len(piece)}
    return described, piece
