import numpy as np
import pytest

from netfit_engine.data.roles import DataOptions
from netfit_engine.planning.planner import make_plan
from netfit_engine.planning.request import FitRequest
from netfit_store.records import Submission
from netfit_store.settings import Settings
from netfit_store.store import Store
from netfit_worker.app import Broker
from tests.support.processes import START_SECONDS, wait_for
from tests.support.tables import table

LEASE_SECONDS = 4  # Long enough that a busy machine does not look like a death.
SETTINGS = {"lease_seconds": LEASE_SECONDS, "checkpoint_seconds": 0.05, "log_level": "debug"}


class Site:
    """A Redis and real workers, driven through the store as the API drives them."""

    def __init__(self, launcher):
        self.launcher = launcher
        self.redis = launcher.redis()
        self.workers = []
        settings = Settings(redis_url=self.redis.url)
        self.broker = Broker(settings)
        self.sent = []
        self.store = Store(settings, self.send)
        x = np.random.default_rng(0).uniform(-2, 2, 1000)
        self.store.datasets.add("sine", table(x=x, y=np.sin(3 * x)))

    def send(self, tasks):
        self.sent += tasks
        self.broker.send(tasks)

    def start_worker(self, **settings):
        self.workers.append(self.launcher.worker(self.redis.url, **SETTINGS | settings))
        return self.workers[-1]

    def wait_for_slots(self, count):
        def are_live():
            assert self.workers[-1].popen.poll() is None, self.workers[-1].log
            return self.store.figures().slots == count

        wait_for(are_live, START_SECONDS, f"{count} slots")

    def submit(self, request, *, is_lost=False, **fields):
        request = FitRequest.model_validate({"targets": ["y"], **request})
        tables = [self.store.datasets.table("sine")]
        plan = make_plan(request, DataOptions(), tables, None, self.store.settings)
        store = Store(self.store.settings) if is_lost else self.store
        return store.jobs.submit(Submission(plan=plan, datasets=["sine"], **fields)).id

    def cancel(self, job_id):
        self.store.jobs.cancel(job_id)
        return self.ended(job_id)

    def until(self, job_id, condition):
        def job_if_so():
            job = self.store.jobs.get(job_id)
            return condition(job) and job

        return wait_for(job_if_so, 120, f"the job {job_id}")

    def ended(self, job_id):
        return self.until(job_id, lambda job: job.has_ended)

    def checkpointed(self, job_id):
        redis = self.store.database.patient
        wait_for(lambda: redis.hexists(f"netfit:job:{job_id}", "checkpoint_blob"), 120)

    def result(self, job_id):
        """What must not depend on any disturbance."""
        job = self.ended(job_id)
        assert job.status == "succeeded", job
        history = [(entry.iteration, entry.error) for entry in self.store.jobs.history(job_id)]
        return self.store.models.weight_json(job.model), history


@pytest.fixture
def site(launcher):
    return Site(launcher)


@pytest.fixture(scope="module")
def shared_site(module_launcher):
    """With two workers of one slot each."""
    site = Site(module_launcher)
    site.start_worker()
    site.start_worker()
    site.wait_for_slots(2)
    return site
