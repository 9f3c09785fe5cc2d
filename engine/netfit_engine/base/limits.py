"""Limits on the size of a job, a model and a prediction."""

from pydantic import BaseModel, PositiveInt

from netfit_engine.base.errors import LimitExceeded

CHUNK_VALUES = 2**18
"""Long data is worked through in chunks of about this many numbers."""


class Limits(BaseModel):
    max_rows: PositiveInt = 200_000_000
    max_columns: PositiveInt = 100_000
    max_categories: PositiveInt = 1_000
    max_weights: PositiveInt = 20_000_000
    max_dense_weights: PositiveInt = 100_000
    """For `lm` and `bfgs`, which hold dense matrices."""
    max_delay: PositiveInt = 10_000
    max_predict_steps: PositiveInt = 10_000_000
    max_trials: PositiveInt = 1_000
    max_job_memory_bytes: PositiveInt = 8 * 2**30

    def setting_name(self, limit: str) -> str:
        """What users change to raise the limit. A host that has settings overrides this."""
        return f"`{limit}`"

    def check(self, limit: str, amount: int, *, found: str, mend: str, pointer: str = "") -> None:
        """Refuse an amount past the named limit. `found` and `mend` are clauses with no stop."""
        allowed = getattr(self, limit)
        if amount > allowed:
            mend = f"{mend}, or raise {self.setting_name(limit)}"
            raise LimitExceeded(f"{found}, and the limit is {allowed:,}. {mend}.", pointer)
