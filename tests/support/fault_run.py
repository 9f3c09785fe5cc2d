"""Jobs on two API processes and two workers, while everything around them fails.

Jobs are submitted in waves, and one fault strikes each wave while a job is running. The seed
fixes the jobs and the order of the faults. Afterwards the run checks what was promised.
"""

import random
import signal
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import httpx
import numpy as np

from netfit_store.database import BLOB_PREFIX
from netfit_store.settings import Settings
from netfit_store.store import Store
from netfit_worker.app import KEY_PREFIX, QUEUES
from tests.support.processes import wait_for

LEASE_SECONDS = 2
SETTINGS = {"lease_seconds": LEASE_SECONDS, "checkpoint_seconds": 0.1}
NAME = "stormy"
LISTS = [f"{KEY_PREFIX}{queue}:{priority}" for queue in QUEUES for priority in (1, 2)]

MLP = {"type": "mlp", "hidden": [4]}
RECIPES = {
    "quick": {"network": MLP, "training": {"max_iterations": 5, "restarts": 1}},
    "slow": {
        "network": {"type": "mlp", "hidden": [20]},
        "training": {"algorithm": "backprop", "max_iterations": 3000, "restarts": 1},
    },
    "search": {
        "network": MLP,
        "training": {"max_iterations": 30, "restarts": 1},
        "search": {"network.hidden": [[2], [4], [8]]},
    },
    "auto": {"training": {"max_seconds": 0.5}},
}
SHARES = {"quick": 80, "slow": 8, "search": 10, "auto": 2}
REPEATABLE = {"quick", "slow", "search"}


@dataclass(frozen=True)
class Report:
    faults: Counter
    statuses: Counter
    worker_deaths: int
    breaches: dict[str, list]
    """For each promise, what broke it."""


class Cluster:
    """The processes, and the ways to hurt them."""

    def __init__(self, launcher, rng):
        self.rng = rng
        self.redis = launcher.redis()
        self.workers = [launcher.worker(self.redis.url, **SETTINGS) for _ in range(2)]
        self.apis = [launcher.api(self.redis.url, wait=False, **SETTINGS) for _ in range(2)]
        self.store = Store(Settings(redis_url=self.redis.url))
        for api in self.apis:
            api.wait_until_ready()
        wait_for(lambda: self.store.figures().workers == 2, 300, "two workers")
        self.faults = [
            self.kill_a_worker,
            self.freeze_a_worker,
            self.stop_a_worker,
            self.kill_redis,
            self.drop_messages,
            self.double_messages,
        ]

    def call(self, method, path, **options):
        """Asks the API processes in turn until one can answer, as a careful client would."""

        def answer():
            self.apis.reverse()
            with suppress(httpx.TransportError):
                reply = self.apis[0].client.request(method, path, **options)
                return None if reply.status_code == 503 else reply

        return wait_for(answer, 60, f"an answer to {method} {path}")

    def kill_a_worker(self):
        worker = self.rng.choice(self.workers)
        worker.kill()
        worker.start()

    def freeze_a_worker(self):
        worker = self.rng.choice(self.workers)
        worker.signal_group(signal.SIGSTOP)
        time.sleep(1.25 * LEASE_SECONDS)
        worker.signal_group(signal.SIGCONT)

    def stop_a_worker(self):
        worker = self.rng.choice(self.workers)
        worker.stop()
        worker.start()

    def kill_redis(self):
        self.redis.kill()
        time.sleep(self.rng.uniform(0, LEASE_SECONDS))
        self.redis.start()

    def drop_messages(self):
        redis = self.store.database.patient
        for _ in range(100):
            redis.lpop(self.rng.choice(LISTS), 3)
            time.sleep(0.003)

    def double_messages(self):
        redis = self.store.database.patient
        for _ in range(10):
            for name in LISTS:
                if messages := redis.lrange(name, 0, 4):
                    redis.lpush(name, *messages)
            time.sleep(0.03)


class FaultRun:
    def __init__(self, launcher, seed):
        self.rng = random.Random(seed)
        self.cluster = Cluster(launcher, random.Random(seed))
        self.datasets = []
        self.recipes = {}
        self.cancelled = set()

    def run(self, *, jobs, rounds):
        """Each round strikes once with every kind of fault."""
        cluster = self.cluster
        faults = [
            fault
            for _ in range(rounds)
            for fault in self.rng.sample(cluster.faults, len(cluster.faults))
        ]
        with ThreadPoolExecutor(1) as submitter:
            for fault, wave in zip(faults, np.array_split(range(jobs), len(faults)), strict=True):
                submitted = submitter.submit(self.submit_wave, wave)
                with suppress(TimeoutError):
                    wait_for(lambda: cluster.store.figures().busy_slots, 10)
                fault()
                submitted.result()
        with suppress(TimeoutError):
            wait_for(self.is_idle, 120 + jobs / 2)
        ended = [cluster.store.jobs.get(job) for job in self.recipes if self.exists("jobs", job)]
        return Report(
            faults=Counter(fault.__name__.replace("_", " ") for fault in faults),
            statuses=Counter(job.status for job in ended),
            worker_deaths=cluster.store.figures().worker_deaths,
            breaches=self.breaches(ended),
        )

    def submit_wave(self, numbers):
        call = self.cluster.call
        x = np.random.default_rng(len(self.datasets)).uniform(-2, 2, 200)
        table = "x,y\n" + "".join(f"{value},{np.sin(3 * value)}\n" for value in x)
        self.datasets.append(call("POST", "/v1/datasets", content=table).json()["id"])
        recipes = [
            "slow",
            "search",
            *self.rng.choices(list(SHARES), SHARES.values(), k=len(numbers)),
        ]
        for number, recipe in zip(numbers, recipes, strict=False):
            request = {"name": NAME, "data": {"dataset": self.datasets[0]}, "targets": ["y"]}
            headers = {"Idempotency-Key": f'"job {number}"'}
            reply = call("POST", "/v1/jobs", json=request | RECIPES[recipe], headers=headers)
            assert reply.is_success, reply.text
            self.recipes[reply.json()["id"]] = recipe
            if self.rng.random() < 0.03:
                victim = self.rng.choice(list(self.recipes)[-5:])
                self.cancelled.add(victim)
                call("POST", f"/v1/jobs/{victim}/cancel")

    def is_idle(self):
        figures = self.cluster.store.figures()
        return figures.queued_jobs + figures.running_jobs == 0

    def exists(self, resource, name):
        return self.cluster.call("GET", f"/v1/{resource}/{name}").is_success

    def prediction(self, model):
        reply = self.cluster.call("POST", f"/v1/models/{model}/predict", json={"inputs": [[0.3]]})
        return reply.json()["outputs"][0][0] if reply.is_success else None

    def breaches(self, jobs):
        store = self.cluster.store
        listed = store.jobs.list(limit=2 * len(self.recipes)).items
        models = store.models.list(limit=2 * len(self.recipes)).items
        succeeded = [job for job in jobs if job.status == "succeeded"]
        predictions = {job.model: self.prediction(job.model) for job in jobs if job.model}
        results = defaultdict(set)
        for job in succeeded:
            history = tuple((entry.iteration, entry.error) for entry in store.jobs.history(job.id))
            results[self.recipes[job.id]].add((predictions[job.model], history))
        redis = store.database.patient
        kept_blobs = sum(redis.ttl(key) < 0 for key in redis.scan_iter(BLOB_PREFIX + "*"))
        ends = sum(store.figures().ended_jobs.values())
        versions = sorted(job.version for job in succeeded)
        return {
            "No job is lost": sorted(self.recipes.keys() - {job.id for job in jobs}),
            "No job is stuck": [job.id for job in jobs if not job.has_ended],
            "No job is accepted twice": [job.id for job in listed if job.id not in self.recipes],
            "No job ends twice": [ends] if ends > len(self.recipes) else [],
            "No job is committed twice": [m.id for m in models if m.id not in predictions],
            "Versions are distinct, with no gap": [
                version for place, version in enumerate(versions, 1) if version != place
            ],
            "A job fails only after three deaths": [
                job.error for job in jobs if job.status == "failed" and job.interruptions < 3
            ],
            "Only cancelled jobs end as cancelled": [
                job.id for job in jobs if job.status == "cancelled" and job.id not in self.cancelled
            ],
            "The same request gives the same history and model": [
                recipe for recipe in REPEATABLE if len(results[recipe]) > 1
            ],
            "Every dataset is there": [d for d in self.datasets if not self.exists("datasets", d)],
            "Every model predicts": [model for model, y in predictions.items() if y is None],
            "Nothing else is left in Redis": (
                [kept_blobs] if kept_blobs != len(self.datasets) + len(models) else []
            ),
        }
