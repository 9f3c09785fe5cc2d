"""The documents of the Open Inference Protocol (KServe V2)."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt

from netfit_engine.base.fields import NumbersOnly, bulk
from netfit_engine.base.schema import Schema
from netfit_engine.model.query import Initial
from netfit_engine.operations.requests import RowCount

Datatype = Literal["FP64", "FP32", "FP16", "INT64", "INT32", "INT16", "INT8", "UINT8"]
InputName = Literal["inputs", "history_inputs", "history_outputs", "state"]
_Size = Annotated[StrictInt, Field(ge=0, le=2**40)]


class Extensible(BaseModel):
    """The protocol lets clients add fields and parameters, so unknown ones are ignored."""

    model_config = ConfigDict(allow_inf_nan=False, use_attribute_docstrings=True)


class InputParameters(Extensible):
    binary_data_size: _Size | None = None


class InputTensor(Extensible):
    name: InputName
    shape: list[_Size] = Field(min_length=1, max_length=2)
    datatype: Datatype
    parameters: InputParameters | None = None
    data: Annotated[Any, bulk(list[float | list[float]])] | None = None
    """Row-major, flat or nested."""


class OutputParameters(Extensible):
    binary_data: StrictBool | None = None


class RequestedOutput(Extensible):
    name: Literal["outputs", "labels", "lower", "upper", "state", "state_before"]
    parameters: OutputParameters | None = None


class InferenceParameters(Extensible):
    binary_data_output: StrictBool = False
    initial: Initial | None = None
    steps: RowCount | None = None
    interval: Annotated[float, Field(gt=0.0, lt=1.0), NumbersOnly] | None = None


class InferenceRequest(Extensible):
    id: str | None = None
    parameters: InferenceParameters | None = None
    inputs: list[InputTensor] = Field(max_length=4)
    outputs: Annotated[list[RequestedOutput], Field(max_length=6)] | None = None


class TensorMetadata(Schema):
    name: str
    datatype: str
    shape: list[int]


class OutputTensor(TensorMetadata):
    data: list[float | str] | None = None
    parameters: dict[str, int] | None = None


class InferenceResponse(Schema):
    model_name: str
    model_version: str | None = None
    id: str | None = None
    parameters: dict[str, str]
    """`model` is the model's id, `unfamiliar` ranges of rows, and `notices` what else to know."""
    outputs: list[OutputTensor]


class ServerMetadata(Schema):
    name: str
    version: str
    extensions: list[str]


class ModelMetadata(Schema):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class Live(Schema):
    live: bool


class Ready(Schema):
    ready: bool


class ModelReady(Ready):
    name: str
