"""A netfit service, from Python. The command line is built on this.

Tables and models are imported where they are used, so that listing jobs loads no NumPy.
"""

import json
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self
from uuid import uuid4

import httpx

from netfit.connection import Connection, File, route
from netfit.documents import Document, given
from netfit.errors import warn
from netfit.progress import Show, progress_bar
from netfit_engine.base.errors import InvalidInput, NetfitError

if TYPE_CHECKING:
    from netfit.model import Model
    from netfit.tables import Data

Kind = Literal["model", "job", "dataset"]

_PAGE_SIZE = 1000
_OUTAGE_SECONDS = 60.0
"""A job outlives a restart of the service, and so does waiting for it."""


class Client:
    """Trains, stores and serves models on a netfit service.

    `url` and `key` default to NETFIT_URL and NETFIT_API_KEY. While the service is busy or
    restarting, a request that is safe to repeat is tried again for `retry_seconds`.
    """

    def __init__(
        self, url: str | None = None, key: str | None = None, *, retry_seconds: float = 30.0
    ) -> None:
        self.connection = Connection(url, key, retry_seconds)

    def __repr__(self) -> str:
        return f"netfit.Client({self.connection.address!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.close()

    def fit(
        self,
        data: "Data",
        targets: Any = None,
        *,
        initial_model: "Model | str | None" = None,
        progress: bool = True,
        **keywords: Any,
    ) -> "Model":
        """As `netfit.fit`, on the service. With `name`, the model is that name's next version.

        Ctrl-C cancels the job and gives its best model so far.
        """
        from netfit.keywords import INTERRUPTED, job_of
        from netfit.remote import remote_model

        request, sources = job_of(data, targets=targets, **keywords)
        datasets = [self.store(s.as_file(), name=s.name, **s.options) for s in sources]
        request["data"]["datasets"] = [dataset["id"] for dataset in datasets]
        if initial_model is not None:
            request["initial_model"] = self._reference(initial_model)
        job = self.submit(request)
        with progress_bar(progress) as show:
            try:
                job = self.wait(job, show)
            except KeyboardInterrupt:
                job = self.wait(self.cancel(job["id"]), show)
                if not job["model"]:
                    raise
        if not job["model"]:
            raise NetfitError(job["error"] or "The job was cancelled before it had a model.")
        warn(note for dataset in datasets for note in dataset["understood"]["notes"])
        warn(job["notes"])
        if job["status"] == "cancelled":
            warn([INTERRUPTED])
        facts = {field: job[field] for field in ("request", "left_out", "leaderboard")}
        return remote_model(self, self.get("model", job["model"]) | facts)

    def model(self, ref: str) -> "Model":
        """The model that an id, `name`, `name:3` or `name@alias` means now."""
        from netfit.remote import remote_model

        return remote_model(self, self.get("model", ref))

    def publish(
        self, model: "Model | File | str | PathLike[str]", name: str | None = None
    ) -> "Model":
        """Store a model, or an exported one's file, as the next version of `name`."""
        from netfit.model import Model
        from netfit.remote import remote_model

        if isinstance(model, Model):
            model = model.export()
        file = Path(model) if isinstance(model, str | PathLike) else model
        stored = self.connection.call(
            "POST", route("models"), params=given(name=name), file=file, repeatable=False
        )
        return remote_model(self, stored)

    def promote(self, ref: str, alias: str = "production", expected: int | None = None) -> Document:
        """Point an alias at a version, such as `tank:3`; with `expected`, only from that one."""
        found = self.get("model", ref)
        name, version = found["name"], found["version"]
        if version is None:
            raise InvalidInput("Only a model that was trained or imported with `name` has aliases.")
        if ref == name:
            raise InvalidInput(f"Say which version to promote, such as {name}:{version}.")
        path, move = (
            route("models", name, "aliases", alias),
            given(version=version, expected=expected),
        )
        return self.connection.call("PUT", path, json=move, repeatable=expected is None)

    def store(self, file: File, /, **query: Any) -> Document:
        """Upload a file as a dataset. The same file and options give the same one."""
        return self.connection.call("POST", route("datasets"), params=given(**query), file=file)

    def submit(self, request: Document) -> Document:
        """Queue a job request, in the HTTP API's form. However often it is sent, it is one job."""
        headers = {"Idempotency-Key": uuid4().hex}
        return self.connection.call(
            "POST", route("jobs"), content=json.dumps(request), headers=headers
        )

    def wait(self, job: Document, show: Show = lambda job: None) -> Document:
        """The job once it has ended. Until then, `show` is given it about once a second."""
        while not job["ended_at"]:
            show(job)
            job = self.connection.call(
                "GET",
                route("jobs", job["id"]),
                headers={"Prefer": "wait=1"},
                timeout=30,
                retry_seconds=_OUTAGE_SECONDS,
            )
        return job

    def cancel(self, job_id: str) -> Document:
        """Ask a job to stop. It keeps its best model so far."""
        return self.connection.call("POST", route("jobs", job_id, "cancel"))

    def post(self, ref: str, operation: str, **options: Any) -> httpx.Response:
        """The raw reply of a model's route. `options` are those of `Connection.send`."""
        return self.connection.send("POST", route("models", ref, operation), **options)

    def export(self, ref: str, format: str = "json") -> bytes:
        path = route("models", ref, "export")
        return self.connection.send("GET", path, params={"format": format}).content

    def get(self, kind: Kind, ref: str) -> Document:
        return self.connection.call("GET", route(f"{kind}s", ref))

    def delete(self, kind: Kind | Literal["alias"], ref: str) -> None:
        """An alias is `name@alias`. A model's bare name is the one version that it means."""
        name, _, alias = ref.partition("@")
        path = (
            route("models", name, "aliases", alias) if kind == "alias" else route(f"{kind}s", ref)
        )
        self.connection.send("DELETE", path, repeatable=False)

    def list(
        self, kind: Literal["models", "jobs", "datasets"], limit: int | None = None, **filters: Any
    ) -> list[Document]:
        """The newest `limit`, or all. Models are filtered by `name`, and jobs by `status`."""
        items: list[Document] = []
        query = given(**filters)
        while limit is None or len(items) < limit:
            query["limit"] = _PAGE_SIZE if limit is None else min(limit - len(items), _PAGE_SIZE)
            page = self.connection.call("GET", route(kind), params=query)
            items += page["items"]
            if page["next"] is None:
                break
            query["cursor"] = page["next"]
        return items

    def _reference(self, model: "Model | str") -> str:
        """A model that this service lacks is stored first."""
        if isinstance(model, str):
            return model
        is_here = model.service == self.connection.address
        return str((model if is_here else self.publish(model)).id)
