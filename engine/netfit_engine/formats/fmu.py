"""A model as an FMI 2.0 co-simulation unit, which carries the C export as its sources.

Users' text reaches only the XML, apart from the C export's own comment.
"""

import hashlib
import io
from collections.abc import Iterator
from importlib.resources import files
from string import Template
from typing import NamedTuple
from uuid import UUID
from xml.etree.ElementTree import Element, SubElement, indent, tostring
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np

from netfit_engine.data.encoding import CategoryCoding, usual_value, width
from netfit_engine.data.pace import seconds_of
from netfit_engine.formats import c
from netfit_engine.formats.runtime import category_codes, first_state
from netfit_engine.model.coder import Coder
from netfit_engine.model.model import Model, labels_of

_EXPERIMENT_STEPS = 100
_FUNCTIONS = ("init", "step", "rest", "correct")
_ABILITIES = (
    "canHandleVariableCommunicationStepSize",
    "canNotUseMemoryManagementFunctions",
    "canGetAndSetFMUstate",
)


class _Real(NamedTuple):
    name: str
    causality: str
    variability: str = "continuous"
    start: float | None = None
    unit: str | None = None
    description: str | None = None


def dump(model: Model) -> bytes:
    source, reals = c.dump(model), list(_reals(model))
    step, has_feedthrough = seconds_of(model.clock.step or 1.0), _has_feedthrough(model)
    digest = hashlib.sha256(source + repr((step, reals)).encode())
    identifier, guid = f"netfit_{digest.hexdigest()[:8]}", f"{{{UUID(bytes=digest.digest()[:16])}}}"
    template = Template(files("netfit_engine.formats").joinpath("fmu.c.in").read_text("utf-8"))
    wrapper = template.substitute(
        identifier=identifier,
        guid=guid,
        is_dynamic=int(model.is_dynamic),
        step=repr(step),
        has_feedthrough=int(has_feedthrough),
        usual_inputs=", ".join(repr(real.start) for real in reals[: model.column_count]) or "0.0",
    )
    # So that several units can share a process.
    own_names = "".join(f"#define netfit_{name} {identifier}_{name}\n" for name in _FUNCTIONS)
    parts = {
        "modelDescription.xml": _description(model, reals, identifier, guid, step, has_feedthrough),
        "sources/fmu.c": wrapper.encode(),
        "sources/model.c": own_names.encode() + source,
    }
    with ZipFile(content := io.BytesIO(), "w") as archive:
        for name, part in parts.items():
            entry = ZipInfo(name)  # with no date, so that a model always gives the same file
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, part, ZIP_DEFLATED, compresslevel=1)
    return content.getvalue()


def _has_feedthrough(model: Model) -> bool:
    """Whether any output moves with the inputs of its own step, once a run has begun."""
    if not model.is_dynamic:
        return True
    given = width(model.inputs) + (model.calendar.width if model.calendar else 0)
    rows = np.zeros((3, model.input_width))
    rows[:, :given] = np.random.default_rng(0).normal(size=(3, given))
    with np.errstate(all="ignore"):
        runs = (member.plant.linearize(member.weights, rows) for member in model.members)
        return any(run.d[1:, :, :given].any() for run in runs)


def _reals(model: Model) -> Iterator[_Real]:
    """In the order of their value references."""
    for coding in model.inputs:
        usual = usual_value(coding)
        if isinstance(coding, CategoryCoding):
            codes, labels = category_codes(coding).tolist(), labels_of(coding)
            legend = ", ".join(f"{x:.17g} for {y}" for x, y in zip(codes, labels, strict=True))
            start = codes[[*coding.categories].index(usual)]
            yield _Real(coding.name, "input", "discrete", start, description=legend)
        else:
            yield _Real(coding.name, "input", start=float(usual), unit=coding.unit)
    if model.calendar:
        clock = "UTC" if model.calendar.time_zone else "as the clock reads"
        yield _Real(
            "calendar_time", "input", start=0.0, unit="s", description=f"Since 1970, {clock}"
        )
    for coding in model.targets:
        unit = None if isinstance(coding, CategoryCoding) else coding.unit
        yield from (_Real(name, "output", unit=unit) for name in Coder([coding]).signal_names)
    yield _Real("time", "independent", unit="s" if model.clock.dates else model.clock.unit)
    for place, value in enumerate(first_state(model).tolist(), 1):
        meaning = "The first state unless at_rest, as in a prediction's state.values"
        yield _Real(f"state_{place}", "parameter", "fixed", value, description=meaning)


def _description(
    model: Model, reals: list[_Real], identifier: str, guid: str, step: float, has_feedthrough: bool
) -> bytes:
    root = Element(
        "fmiModelDescription",
        fmiVersion="2.0",
        modelName=identifier,
        guid=guid,
        generationTool="netfit",
        variableNamingConvention="flat",
    )
    kind = SubElement(
        root, "CoSimulation", dict.fromkeys(_ABILITIES, "true"), modelIdentifier=identifier
    )
    SubElement(kind, "SourceFiles").extend(Element("File", name=x) for x in ("fmu.c", "model.c"))
    if units := dict.fromkeys(_text(real.unit) for real in reals if real.unit):
        definitions = SubElement(root, "UnitDefinitions")
        for unit in units:
            SubElement(definitions, "Unit", name=unit)
    times = {"startTime": 0.0, "stopTime": _EXPERIMENT_STEPS * step, "stepSize": step}
    SubElement(root, "DefaultExperiment", {name: repr(time) for name, time in times.items()})

    variables, taken = SubElement(root, "ModelVariables"), set[str]()
    for reference, real in enumerate(reals):
        variable = _variable(variables, taken, reference, real)
        start = None if real.start is None else repr(real.start)
        SubElement(variable, "Real", _attributes(unit=real.unit, start=start))
    if model.is_dynamic:
        at_rest = _Real(
            "at_rest", "parameter", "fixed", description="Start at rest under the first inputs"
        )
        SubElement(_variable(variables, taken, 0, at_rest), "Boolean", start="true")

    structure = SubElement(root, "ModelStructure")
    outputs = [str(n) for n, real in enumerate(reals, 1) if real.causality == "output"]
    # With no `dependencies`, an unknown depends on everything.
    running = {} if has_feedthrough else {"dependencies": ""}
    for name, attributes in (("Outputs", running), ("InitialUnknowns", {})):
        unknowns = SubElement(structure, name)
        for index in outputs:
            SubElement(unknowns, "Unknown", attributes, index=index)
    indent(root)
    content: bytes = tostring(root, "UTF-8", xml_declaration=True)
    return content


def _variable(variables: Element, taken: set[str], reference: int, real: _Real) -> Element:
    name = _text(real.name) or "_"
    while name in taken:
        name += "_"
    taken.add(name)
    attributes = _attributes(
        valueReference=str(reference),
        description=real.description,
        causality=real.causality,
        variability=real.variability,
    )
    return SubElement(variables, "ScalarVariable", {"name": name} | attributes)


def _attributes(**texts: str | None) -> dict[str, str]:
    return {name: _text(text) for name, text in texts.items() if text}


def _text(text: str) -> str:
    """XML cannot hold control characters, nor FMI a tab or a line end in a name."""
    return "".join(character if character.isprintable() else " " for character in text)
