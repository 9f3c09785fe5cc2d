"""The limits on work in this process. They are the service's, under the same variables."""

from pydantic import PositiveInt, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.limits import Limits
from netfit_engine.base.machine import usable_cores


class LocalLimits(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="NETFIT_", env_ignore_empty=True)

    cores: PositiveInt | None = None
    max_upload_bytes: PositiveInt = 8 * 2**30

    def setting_name(self, limit: str) -> str:
        return f"NETFIT_{limit.upper()}"

    def usable_cores(self) -> int:
        return self.cores or usable_cores()


def current_limits() -> LocalLimits:
    try:
        return LocalLimits()
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidInput(f"NETFIT_{str(fault['loc'][0]).upper()}: {fault['msg']}.") from None
