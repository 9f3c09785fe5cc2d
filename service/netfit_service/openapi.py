"""Completes the OpenAPI document with what FastAPI cannot see.

Routes read their own bodies, to count them as they stream and to accept any Content-Type, so
their request schemas are declared here. So are the errors and the API key.
"""

import json
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI
from fastapi.encoders import jsonable_encoder
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from netfit_service.access import is_public
from netfit_service.examples import Examples
from netfit_service.problems import MEDIA_TYPE, InferenceError, Problem, is_inference_path

Responses = dict[int | str, dict[str, Any]]

_SCHEMAS = "#/components/schemas/"
_BYTES = {"type": "string", "format": "binary"}
_documents: set[type[BaseModel]] = {Problem, InferenceError}


def request_body(
    document: type[BaseModel] | None = None,
    *,
    examples: Examples | None = None,
    file_example: str | None = None,
    further_parts: tuple[str, ...] = (),
) -> dict[str, Any]:
    """A route's `openapi_extra`. It takes a file too if there is an example of one."""
    content: dict[str, Any] = {}
    if document:
        _documents.add(document)
        content["application/json"] = {"schema": _reference(document), "examples": examples or {}}
    if file_example:
        parts = dict.fromkeys(("file", *further_parts), _BYTES)
        content["application/octet-stream"] = {"schema": _BYTES, "example": file_example}
        content["multipart/form-data"] = {"schema": {"type": "object", "properties": parts}}
    return {"requestBody": {"required": True, "content": content}}


def failures(*statuses: int) -> Responses:
    """Errors beyond those that any route may give."""
    return {status: {} for status in statuses}


def other_content(*media_types: str) -> Responses:
    return {200: {"content": {media_type: {"schema": _BYTES} for media_type in media_types}}}


def install(app: FastAPI) -> None:
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        return app.openapi_schema or _complete(generate())

    app.openapi = openapi  # type: ignore[method-assign]


def _complete(document: dict[str, Any]) -> dict[str, Any]:
    components = document["components"]
    _, declared = models_json_schema(
        [(model, "validation") for model in _documents], ref_template=_SCHEMAS + "{model}"
    )
    schemas = components["schemas"] | jsonable_encoder(declared["$defs"], exclude_none=True)
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    for schema in schemas.values():
        for field in schema.get("properties", {}).values():
            _default_into_words(field)
    components["schemas"] = dict(sorted(schemas.items()))
    components["securitySchemes"] = {
        "apiKey": {"type": "http", "scheme": "bearer", "description": "NETFIT_API_KEY, if set."}
    }
    for path, operations in document["paths"].items():
        for operation in operations.values():
            if not is_public(path):
                operation["security"] = [{}, {"apiKey": []}]
            _describe_errors(operation["responses"], path)
    return document


def _default_into_words(field: dict[str, Any]) -> None:
    """Generated clients send each `default`, which would then override a preset's."""
    if "default" in field and "const" not in field:
        default = field.pop("default")
        if not isinstance(default, dict):
            words = f"{field.get('description', '')} Default: `{json.dumps(default)}`."
            field["description"] = words.lstrip()


def _describe_errors(responses: dict[str, Any], path: str) -> None:
    statuses = {403, 503, *(int(status) for status in responses if int(status) >= 400)}
    if not is_public(path):
        statuses |= {401, 422}
    content = {MEDIA_TYPE: {"schema": _reference(Problem)}}
    if is_inference_path(path):
        content = {"application/json": {"schema": _reference(InferenceError)}}
        statuses = {400 if status == 422 else status for status in statuses}
    responses.pop("422", None)
    for status in sorted(statuses):
        responses.pop(str(status), None)
        responses[str(status)] = {"description": HTTPStatus(status).phrase, "content": content}


def _reference(model: type[BaseModel]) -> dict[str, str]:
    return {"$ref": _SCHEMAS + model.__name__}
