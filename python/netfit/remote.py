"""A model whose answers come from a service."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from netfit.client import Client
from netfit.documents import Document
from netfit.model import Model
from netfit.tables import Source


def remote_model(client: Client, details: Document) -> Model:
    return Model(RemoteBackend(client, details["id"]), details, client.connection.address)


@dataclass(frozen=True)
class RemoteBackend:
    client: Client
    model_id: str

    def ask(self, operation: str, request: Document) -> Document:
        return self._post(operation, content=json.dumps(request))

    def predict(self, data: Source | None, history: Source | None, options: Document) -> Document:
        sources = {"file": data, "history": history}
        files = {name: source.as_file() for name, source in sources.items() if source}
        reading = {k: v for source in sources.values() if source for k, v in source.options.items()}
        return self._post("predict", params=reading | options, **files)

    def judge(self, operation: str, data: Sequence[Source], options: Document) -> Document:
        if len(data) == 1:
            return self._post(operation, params=data[0].options | options, file=data[0].as_file())
        stored = [self.client.store(s.as_file(), name=s.name, **s.options) for s in data]
        return self.ask(operation, {"datasets": [dataset["id"] for dataset in stored], **options})

    def export(self, format: str) -> bytes:
        return self.client.export(self.model_id, format)

    def _post(self, operation: str, **options: object) -> Document:
        return self.client.connection.document(
            self.client.post(self.model_id, operation, **options)
        )
