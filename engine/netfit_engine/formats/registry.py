"""Every format, by its name."""

from codecs import BOM_UTF8
from collections.abc import Callable
from importlib import import_module
from typing import Literal, NamedTuple

from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.limits import Limits
from netfit_engine.formats import pyrenn, weight_json
from netfit_engine.formats.pyrenn_form import in_pyrenn_form
from netfit_engine.model.model import Model

ExportFormat = Literal["json", "pyrenn", "onnx", "c", "casadi", "fmu"]

_WRITERS: dict[ExportFormat, tuple[str, str, str]] = {
    "json": ("weight_json", "application/json", ".json"),
    "pyrenn": ("pyrenn", "text/csv", ".csv"),
    "onnx": ("onnx", "application/octet-stream", ".onnx"),
    "c": ("c", "text/x-c; charset=utf-8", ".c"),
    "casadi": ("casadi", "application/octet-stream", ".casadi"),
    "fmu": ("fmu", "application/octet-stream", ".fmu"),
}
"""Each module is imported on first use, since the onnx and casadi packages are slow to load."""
_CHECKS: dict[ExportFormat, Callable[[Model], object]] = {
    "pyrenn": in_pyrenn_form,
    "onnx": lambda model: model.members[0].graph,
}
"""For a format that cannot hold every model: something quick that raises InvalidInput then."""


class Export(NamedTuple):
    content: bytes
    media_type: str
    suffix: str


def export_model(model: Model, format: ExportFormat) -> Export:
    """Raises InvalidInput, with the reason, where the format cannot hold the model."""
    module, media_type, suffix = _WRITERS[format]
    return Export(import_module(f"netfit_engine.formats.{module}").dump(model), media_type, suffix)


def formats_for(model: Model) -> list[ExportFormat]:
    def holds(format: ExportFormat) -> bool:
        try:
            if check := _CHECKS.get(format):
                check(model)
        except InvalidInput:
            return False
        return True

    return list(filter(holds, _WRITERS))


def import_model(data: bytes, limits: Limits) -> Model:
    data = data.removeprefix(BOM_UTF8).lstrip()
    if data.startswith(b"{"):
        return weight_json.load(data, limits)
    if data.startswith(b"nn"):
        return pyrenn.load(data, limits)
    raise InvalidInput(
        "This is neither a netfit weight JSON, which starts with `{`, nor a network saved by "
        "pyrenn, which starts with `nn`. Use one of those, in UTF-8."
    )
