"""The settings that the API and the workers share."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

from netfit_engine.base.limits import Limits


class Settings(BaseSettings, Limits):
    """Each field is the environment variable of its name in capitals, after `NETFIT_`."""

    model_config = SettingsConfigDict(
        env_prefix="NETFIT_", env_ignore_empty=True, use_attribute_docstrings=True
    )

    redis_url: str = Field(default="", repr=False)
    """`redis://`, `rediss://` or `unix://`, with any password and path percent-encoded."""
    data_dir: Path | None = None
    """A folder on the disk that holds Redis's files. Where set, its free space is checked."""
    workers: PositiveInt | None = None
    """The number of jobs that one worker runs at a time; by default, one for each core."""
    cores: PositiveInt | None = None
    """The cores that one worker's jobs share; by default, all that the process may use."""
    lease_seconds: PositiveFloat = 15.0
    """A worker that is silent for this long counts as dead."""
    checkpoint_seconds: PositiveFloat = 2.0
    """The least time between a job's checkpoints. Large ones are spaced further."""
    job_retention_seconds: PositiveFloat = 7 * 24 * 3600
    """How long a finished job's record and idempotency key are kept."""
    max_queued_jobs: PositiveInt = 10_000
    max_stored_bytes: PositiveInt | None = None
    """By default, half of Redis's `maxmemory` or, with none, of its machine's memory."""
    min_free_disk_bytes: NonNegativeInt = 256 * 2**20
    """Kept free in `data_dir`, beyond the room that Redis needs to rewrite its file."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    def setting_name(self, limit: str) -> str:
        return f"NETFIT_{limit.upper()}"
