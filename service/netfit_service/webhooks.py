"""Sends the outbox's webhooks, signed as Standard Webhooks specifies."""

import asyncio
import logging
from contextlib import suppress
from datetime import UTC, datetime

import httpx
from standardwebhooks import Webhook

from netfit_engine.base.errors import InvalidInput, NetfitError
from netfit_service.context import Context
from netfit_service.schemas.jobs import JobEnded
from netfit_service.settings import ServiceSettings
from netfit_store.records import Delivery

logger = logging.getLogger(__name__)

RETRY_SECONDS = (1, 5, 30, 120, 600, 1800, 7200, 18_000, 36_000, 36_000)
_TIMEOUT_SECONDS = 15
_AT_ONCE = 100


def check_destination(url: str, settings: ServiceSettings) -> None:
    try:
        parsed = httpx.URL(url)
        host = parsed.raw_host.decode()
    except (httpx.InvalidURL, ValueError):
        parsed, host = httpx.URL(), ""
    if parsed.scheme not in ("http", "https") or not host or parsed.userinfo:
        raise InvalidInput("The webhook must be an http or https URL with no password.", "/webhook")
    host = f"[{host}]" if ":" in host else host
    port = parsed.port or (443 if parsed.scheme == "https" else 80)
    if not {host, f"{host}:{port}"} & set(settings.webhook_hosts):
        raise InvalidInput(
            f"Webhooks may not go to {host}:{port}. The operator can list it in "
            "NETFIT_WEBHOOK_HOSTS.",
            "/webhook",
        )


class WebhookSender:
    def __init__(self, context: Context) -> None:
        assert context.settings.webhook_secret
        self._context = context
        self._outbox = context.store.outbox
        self._signer = Webhook(context.settings.webhook_secret.get_secret_value())
        # The environment may name certificates to trust, but no proxy or password.
        self._client = httpx.AsyncClient(
            verify=httpx.create_ssl_context(), trust_env=False, follow_redirects=False, timeout=None
        )
        self._sending: set[asyncio.Task[None]] = set()

    async def send_due(self) -> None:
        """Starts the deliveries and returns, so that a receiver that hangs delays no other."""
        if room := _AT_ONCE - len(self._sending):
            for delivery in await asyncio.to_thread(
                self._outbox.take, limit=room, hold_seconds=_TIMEOUT_SECONDS + 5
            ):
                task = asyncio.create_task(self._deliver(delivery))
                self._sending.add(task)
                task.add_done_callback(self._sending.discard)

    async def _deliver(self, delivery: Delivery) -> None:
        self._context.models.forget_refs()  # the receiver may call the new model by name
        failure = await self._post(delivery)
        if failure:
            fields = {"job_id": delivery.job.id, "attempt": delivery.attempt, "cause": failure}
            logger.warning("A webhook was not delivered", extra=fields)
        with suppress(NetfitError):  # the delivery then falls due again by itself
            if failure and delivery.attempt <= len(RETRY_SECONDS):
                delay = RETRY_SECONDS[delivery.attempt - 1]
                await asyncio.to_thread(self._outbox.retry, delivery.id, after_seconds=delay)
            else:
                await asyncio.to_thread(self._outbox.settle, delivery.id, delivered=not failure)

    async def _post(self, delivery: Delivery) -> str | None:
        """Why it failed, if it did. The receiver's reply is not read."""
        body = JobEnded.of(delivery.job).model_dump_json()
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": delivery.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(delivery.id, now, body),
        }
        try:
            check_destination(delivery.url, self._context.settings)  # the list may have changed
            async with (
                asyncio.timeout(_TIMEOUT_SECONDS),
                self._client.stream("POST", delivery.url, content=body, headers=headers) as reply,
            ):
                return None if reply.is_success else f"status {reply.status_code}"
        except Exception as error:  # whatever the cause, the attempts must run out in the end
            return repr(error)
