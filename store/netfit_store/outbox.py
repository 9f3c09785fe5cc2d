"""Webhooks that wait to be sent. The step that ends a job puts its webhook here."""

import orjson

from netfit_store.database import Database
from netfit_store.jobs import parse_job
from netfit_store.records import Delivery


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def take(self, *, limit: int, hold_seconds: float) -> list[Delivery]:
        """The deliveries that are due. Each falls due again after `hold_seconds` unless settled."""
        return [
            Delivery(
                id=fields["id"],
                url=fields["url"],
                attempt=fields["attempts"],
                job=parse_job(orjson.loads(fields["job"])),
            )
            for fields in self._database.write("take_deliveries", limit=limit, hold=hold_seconds)
        ]

    def retry(self, delivery_id: str, *, after_seconds: float) -> None:
        self._database.write("delay_delivery", id=delivery_id, delay=after_seconds)

    def settle(self, delivery_id: str, *, delivered: bool) -> None:
        """Removes the delivery, and notes on its job whether it arrived or was given up."""
        status = "delivered" if delivered else "abandoned"
        self._database.write("settle_delivery", id=delivery_id, status=status)
