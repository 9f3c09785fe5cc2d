"""Prometheus metrics for the whole service, the same from any API process.

Each process counts its requests in memory and adds the counts to Redis in the background.
"""

import asyncio
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from netfit_store.errors import StorageFull, StoreUnavailable
from netfit_store.records import Figures
from netfit_store.store import Store

_BOUNDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0, 30.0)
_METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE"}
_GAUGES = {
    "queue_depth": ("queued_jobs", "Jobs that wait for a worker."),
    "running_jobs": ("running_jobs", "Jobs that have started and not ended."),
    "queued_trials": ("queued_trials", "Trials of searches that wait for a worker."),
    "workers": ("workers", "Live workers."),
    "worker_slots": ("slots", "Jobs and trials that the live workers can run at a time."),
    "busy_worker_slots": ("busy_slots", "Slots in use."),
    "datasets": ("datasets", "Stored datasets."),
    "models": ("models", "Stored models."),
    "pending_webhooks": ("pending_webhooks", "Webhooks not yet delivered or given up."),
    "stored_bytes": ("stored_bytes", "Bytes counted against the storage quota."),
    "max_stored_bytes": ("max_stored_bytes", "The storage quota."),
}


@lru_cache(maxsize=1024)
def _names(route: str, method: str, status: int, bucket: int) -> tuple[str, str, str]:
    return f"requests {route} {method} {status}", f"bucket {route} {bucket}", f"seconds {route}"


class RequestMetrics:
    """Used on the event loop only."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._counts: defaultdict[str, float] = defaultdict(float)

    def observe(self, method: str, route: str, status: int, seconds: float) -> None:
        method = method if method in _METHODS else "other"
        requests, bucket, duration = _names(route, method, status, bisect_left(_BOUNDS, seconds))
        self._counts[requests] += 1
        self._counts[bucket] += 1
        self._counts[duration] += seconds

    async def flush(self) -> None:
        counts, self._counts = self._counts, defaultdict(float)
        try:
            if counts:
                await asyncio.to_thread(self._store.counters.add, counts)
        except (StoreUnavailable, StorageFull):
            for name, amount in counts.items():
                self._counts[name] += amount
            raise

    async def exposition(self) -> bytes:
        with suppress(StorageFull):  # The counts wait here until Redis has room.
            await self.flush()
        return await asyncio.to_thread(
            lambda: generate_latest(_Snapshot(self._store.figures(), self._store.counters.read()))
        )


@dataclass(frozen=True)
class _Snapshot:
    figures: Figures
    totals: Mapping[str, float]

    def collect(self) -> Iterator[Metric]:
        figures = self.figures
        for name, (field, text) in _GAUGES.items():
            yield GaugeMetricFamily(f"netfit_{name}", text, getattr(figures, field))
        ended = CounterMetricFamily("netfit_jobs", "Jobs that have ended.", labels=["status"])
        for status, count in figures.ended_jobs.items():
            ended.add_metric([status], count)
        yield ended
        yield CounterMetricFamily(
            "netfit_worker_deaths", "Leases that ran out.", figures.worker_deaths
        )
        for name, text, histogram in (
            ("wait", "From a job's submission to its start.", figures.wait_seconds),
            ("run", "From a job's start to its end.", figures.run_seconds),
        ):
            buckets = [(str(bound), count) for bound, count in histogram.buckets]
            buckets.append(("+Inf", histogram.count))
            yield HistogramMetricFamily(f"netfit_job_{name}_seconds", text, buckets, histogram.sum)
        yield from self._request_metrics()

    def _request_metrics(self) -> Iterator[Metric]:
        requests = CounterMetricFamily(
            "netfit_requests", "Requests answered.", labels=["route", "method", "status"]
        )
        latency = HistogramMetricFamily(
            "netfit_request_seconds", "The time to answer a request.", labels=["route"]
        )
        predicting = []
        for name, total in sorted(self.totals.items()):
            kind, *labels = name.split()
            if kind == "requests":
                requests.add_metric(labels, total)
            elif kind == "seconds":
                latency.add_metric(labels, self._latency_buckets(labels), total)
                if labels[0].endswith(("/predict", "/infer")):
                    predicting += labels
        yield requests
        yield latency
        yield HistogramMetricFamily(
            "netfit_predict_seconds",
            "The time to answer a prediction, under /v1 or /v2.",
            self._latency_buckets(predicting),
            sum(self.totals[f"seconds {route}"] for route in predicting),
        )

    def _latency_buckets(self, routes: list[str]) -> list[tuple[str, float]]:
        buckets, count = [], 0.0
        for number, bound in enumerate([*_BOUNDS, "+Inf"]):
            count += sum(self.totals.get(f"bucket {route} {number}", 0) for route in routes)
            buckets.append((str(bound), count))
        return buckets
