"""`python -m worker` runs a worker with the settings of the environment."""

from store.settings import Settings
from worker.main import run

raise SystemExit(run(Settings()))
