"""The settings that only the API reads."""

import os
import ssl
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, PositiveInt, SecretStr, model_validator
from pydantic_settings import NoDecode, SettingsConfigDict
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

from netfit_store.settings import Settings


def _split(value: object) -> object:
    return value.lower().replace(",", " ").split() if isinstance(value, str) else value


def _can_sign(secret: SecretStr | None) -> bool:
    try:
        Webhook(secret.get_secret_value() if secret else "")
    except (ValueError, EmptyWebhookSecretError):
        return False
    return True


Hosts = Annotated[list[str], NoDecode, BeforeValidator(_split)]


class ServiceSettings(Settings):
    model_config = SettingsConfigDict(hide_input_in_errors=True)

    api_key: SecretStr | None = None
    """Allows everything. With none, only this machine's own programs are served."""
    predict_key: SecretStr | None = None
    """Allows predicting, describing a model and reading /metrics."""
    allowed_hosts: Hosts = Field(default=[])
    """With no key: further names for this machine that a Host header may carry."""
    max_upload_bytes: PositiveInt = 8 * 2**30
    """A data file, before and after decompression."""
    max_json_bytes: PositiveInt = 128 * 2**20
    """A JSON or tensor request, before and after decompression."""
    max_model_bytes: PositiveInt = 512 * 2**20
    """An imported model's file."""
    max_request_memory_bytes: PositiveInt = 4 * 2**30
    """The memory that a request is estimated to need."""
    model_cache_bytes: PositiveInt = 512 * 2**20
    """The memory in which each API process keeps the models that it has lately used."""
    webhook_hosts: Hosts = Field(default=[])
    """Each `host` or `host:port` that webhooks may go to, separated by commas."""
    webhook_secret: SecretStr | None = None
    """Signs webhooks: `whsec_` and 24 to 64 random bytes in base64."""

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        if self.predict_key and self.api_key in (None, self.predict_key):
            raise ValueError("NETFIT_PREDICT_KEY needs NETFIT_API_KEY too, with another value.")
        if self.webhook_hosts and not _can_sign(self.webhook_secret):
            raise ValueError(
                "NETFIT_WEBHOOK_HOSTS needs NETFIT_WEBHOOK_SECRET, in base64. "
                "Make one with: echo whsec_$(openssl rand -base64 32)"
            )
        certificates = os.environ.get("SSL_CERT_FILE")
        if self.webhook_hosts and certificates:
            try:
                ssl.create_default_context(cafile=certificates)
            except OSError as error:
                raise ValueError(
                    f"SSL_CERT_FILE must name a file of PEM certificates. {certificates}: {error}"
                ) from None
        return self
