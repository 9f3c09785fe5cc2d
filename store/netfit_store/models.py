"""Models, and the names, versions and aliases that lead to them."""

import builtins
import re
import secrets
from functools import cache
from importlib.metadata import version as package_version

import orjson

from netfit_engine.formats import weight_json
from netfit_engine.model.model import Model
from netfit_store.blobs import Blob, stage
from netfit_store.database import Database, Fields
from netfit_store.errors import Conflict, NotFound
from netfit_store.quota import Quota
from netfit_store.records import Alias, JobResult, ModelRecord, Origin, Page

_REF = re.compile(r"(?P<name>[^:@]+)(?::(?P<version>[0-9]{1,12})|@(?P<alias>.+))?")


class Models:
    """A `ref` is an id, `name:3`, `name@alias`, or `name`: its production or latest version."""

    def __init__(self, database: Database, quota: Quota) -> None:
        self._database = database
        self._quota = quota

    def add(self, model: Model, *, name: str | None = None) -> ModelRecord:
        """Stores an imported model, as the next version of `name` if one is given."""
        weights = weight_json.dump(model)
        quota = self._quota.require(len(weights))
        fields = self._database.write(
            "import_model",
            id=f"model-{secrets.token_hex(10)}",
            name=name,
            about=about(model, Origin(netfit_version=netfit_version()), JobResult()),
            blobs={"weights_blob": stage(self._database, [weights])},
            quota=quota,
        )
        if fields is None:
            raise Quota.exceeded(quota)
        return _record(fields)

    def get(self, ref: str) -> ModelRecord:
        return _record(self._fields(ref))

    def resolve(self, ref: str) -> str:
        """The model's id."""
        return str(self._fields(ref)["id"])

    def fetch(self, ref: str) -> tuple[str, bytes]:
        """The id and the weight JSON, even if `ref` moves on and its model is deleted meanwhile."""
        fields = self._fields(ref)
        try:
            return fields["id"], Blob(self._database, fields["weights_blob"]).read()
        except NotFound:
            if self.resolve(ref) == fields["id"]:
                raise
            return self.fetch(ref)

    def weight_json(self, ref: str) -> bytes:
        return self.fetch(ref)[1]

    def load(self, ref: str) -> Model:
        return weight_json.load(self.weight_json(ref))

    def list(
        self, *, name: str | None = None, cursor: str | None = None, limit: int = 50
    ) -> Page[ModelRecord]:
        return self._database.page("list_models", _record, name=name, cursor=cursor, limit=limit)

    def delete(self, ref: str) -> None:
        """Refused while an alias points at the model, whose callers would lose it."""
        reply = self._database.write("delete_model", id=self.resolve(ref))
        if reply is None:
            raise no_model(ref)
        if aliases := reply["aliases"]:
            raise Conflict(
                f"{reply['name']}@{aliases[0]} points at this model. "
                "Move or delete the alias first."
            )

    def generation(self) -> int:
        """Changes whenever any ref may have come to mean another model, or none."""
        return int(self._database.read("generation"))

    def set_alias(
        self, name: str, alias: str, version: int, *, expected: int | None = None
    ) -> Alias:
        """With `expected`, the alias moves only if it points at that version now; 0 is none."""
        reply = self._database.write(
            "set_alias",
            name=name,
            alias=alias,
            version=str(version),
            expected=None if expected is None else str(expected),
        )
        if reply is None:
            raise no_model(f"{name}:{version}")
        if "model" not in reply:
            raise _unexpected(f"{name}@{alias}", reply["current"], expected)
        return Alias(name=name, alias=alias, version=version, model=reply["model"])

    def aliases(self, name: str) -> builtins.list[Alias]:
        found = self._database.read("list_aliases", name=name)
        if found is None:
            raise no_model(name)
        return sorted((Alias(name=name, **fields) for fields in found), key=lambda a: a.alias)

    def delete_alias(self, name: str, alias: str, *, expected: int | None = None) -> None:
        version = None if expected is None else str(expected)
        reply = self._database.write("delete_alias", name=name, alias=alias, expected=version)
        if reply is None:
            raise no_model(f"{name}@{alias}")
        if reply:
            raise _unexpected(f"{name}@{alias}", reply["current"], expected)

    def _fields(self, ref: str) -> Fields:
        parts = _REF.fullmatch(ref)
        fields: Fields | None = parts and self._database.read("get_model", **parts.groupdict())
        if fields is None:
            raise no_model(ref)
        return fields


@cache
def netfit_version() -> str:
    return package_version("netfit")


def about(model: Model, origin: Origin, result: JobResult) -> str:
    """The part of a model's record that never changes, as JSON."""
    document = {
        "inputs": [coding.name for coding in model.inputs],
        "targets": [coding.name for coding in model.targets],
        "origin": origin.model_dump(mode="json"),
        **result.model_dump(mode="json"),
    }
    return orjson.dumps(document).decode()


def no_model(ref: str) -> NotFound:
    return NotFound(
        f"There is no model {ref!r}. Use a listed model's id, name, name:version or name@alias."
    )


def _unexpected(ref: str, current: str | None, expected: int | None) -> Conflict:
    now = f"points at version {current}" if current else "is not set"
    wanted = f"version {expected}" if expected else "none"
    return Conflict(
        f"{ref} {now}, and {wanted} was expected. Check the alias, and send the request again."
    )


def _record(fields: Fields) -> ModelRecord:
    return ModelRecord(
        **{name: fields.get(name) for name in ("id", "name", "version", "bytes", "created_at")},
        **orjson.loads(fields["about"]),
        aliases=sorted(fields["aliases"]),
    )
