"""A job's runs as bytes, from which they resume bit for bit."""

from typing import Literal

from pydantic import ValidationError

from netfit_engine.base.schema import Packed
from netfit_engine.training.run import Run


class _Checkpoint(Packed):
    version: Literal[2]
    """Raise it whenever a run, or the point of a stage, comes to mean something else."""
    runs: list[Run]


def checkpoint_of(runs: list[Run]) -> bytes:
    return _Checkpoint(version=2, runs=runs).model_dump_json().encode()


def saved_runs(checkpoint: bytes | None) -> list[Run] | None:
    """None where it is absent, damaged or of another version. The job then starts again."""
    try:
        return _Checkpoint.model_validate_json(checkpoint).runs if checkpoint else None
    except ValidationError:
        return None
