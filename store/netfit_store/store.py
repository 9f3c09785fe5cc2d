"""The store: one object for each process, shared by its threads."""

from itertools import accumulate

from netfit_store.counters import Counters
from netfit_store.database import HISTOGRAM_BOUNDS, Database, Fields, Send
from netfit_store.datasets import Datasets
from netfit_store.jobs import Jobs
from netfit_store.leases import Leases
from netfit_store.models import Models
from netfit_store.outbox import Outbox
from netfit_store.quota import Quota
from netfit_store.records import Figures, Histogram
from netfit_store.settings import Settings


class Store:
    """Every method blocks, is safe in any thread, and may raise StoreUnavailable.

    It connects on first use, and again after an outage or a fork.
    """

    def __init__(self, settings: Settings, send: Send = lambda tasks: None) -> None:
        self.settings = settings
        self.database = Database(settings.redis_url, send)
        self.quota = Quota(self.database, settings)
        self.datasets = Datasets(self.database, self.quota)
        self.models = Models(self.database, self.quota)
        self.jobs = Jobs(self.database, self.quota, settings)
        self.leases = Leases(self.database, self.datasets, settings)
        self.outbox = Outbox(self.database)
        self.counters = Counters(self.database)

    def ping(self) -> None:
        """Raises unless Redis answers, has loaded its data and holds a layout that we read."""
        self.database.read("generation")

    def figures(self) -> Figures:
        reply = self.database.read("figures")
        totals, usage = reply.pop("totals"), reply.pop("usage")
        return Figures(
            **reply,
            stored_bytes=usage["stored"],
            max_stored_bytes=self.quota.limit(usage),
            ended_jobs={
                "succeeded": totals.get("succeeded", 0),
                "failed": totals.get("failed", 0),
                "cancelled": totals.get("cancelled", 0),
            },
            worker_deaths=totals.get("deaths", 0),
            wait_seconds=_histogram(totals, "wait"),
            run_seconds=_histogram(totals, "run"),
        )

    def close(self) -> None:
        self.database.close()


def _histogram(totals: Fields, name: str) -> Histogram:
    counts = accumulate(int(totals.get(f"{name}:{bound}", 0)) for bound in HISTOGRAM_BOUNDS)
    return Histogram(
        buckets=list(zip(HISTOGRAM_BOUNDS, counts, strict=True)),
        count=totals.get(f"{name}:count", 0),
        sum=int(totals.get(f"{name}:ms", 0)) / 1000,
    )
