"""Who may call what: API keys or, where none is set, this machine's own programs only."""

import re
from collections.abc import Mapping
from functools import lru_cache
from hmac import compare_digest
from typing import Literal
from urllib.parse import urlsplit

from starlette.types import Scope

from netfit_service.loopback import is_loopback
from netfit_service.problems import Refusal
from netfit_service.settings import ServiceSettings

Role = Literal["full", "predict", "anonymous"]

_PUBLIC = re.compile(r"/|/docs|/docs/.*|/openapi\.json|/static/.*|(/v2)?/health/(live|ready)")
_PREDICT_KEY_MAY = re.compile(
    r"POST /v1/models/[^/]+/(predict|jacobian|optimize|control|linearize)"
    r"|(GET|HEAD) (/v1/models/[^/]+|/metrics)"
    r"|\w+ /v2(/.*)?"
)


class Access:
    def __init__(self, settings: ServiceSettings) -> None:
        keys = {"full": settings.api_key, "predict": settings.predict_key}
        self._keys = {role: key.get_secret_value().encode() for role, key in keys.items() if key}
        self._allowed_hosts = frozenset(settings.allowed_hosts)

    def admit(self, scope: Scope, headers: Mapping[bytes, bytes]) -> Role:
        """The caller's role, or a Refusal."""
        if not self._keys:
            self._require_local(scope, headers)
            return "full"
        role = self._role(headers.get(b"authorization", b""))
        if role == "full" or is_public(scope["path"]):
            return role
        if role == "anonymous":
            raise Refusal(
                401,
                "The API key is missing or wrong. Send it as `Authorization: Bearer KEY`.",
                headers={"WWW-Authenticate": "Bearer"},
            )
        if not _PREDICT_KEY_MAY.fullmatch(f"{scope['method']} {scope['path']}"):
            raise needs_full_key()
        return role

    def _role(self, authorization: bytes) -> Role:
        scheme, _, key = authorization.partition(b" ")
        if scheme.lower() == b"bearer" and (key := key.strip()):
            if compare_digest(key, self._keys["full"]):
                return "full"
            if compare_digest(key, self._keys.get("predict", b"")):
                return "predict"
        return "anonymous"

    def _require_local(self, scope: Scope, headers: Mapping[bytes, bytes]) -> None:
        if (client := scope.get("client")) and not is_loopback(client[0]):
            raise Refusal(
                403,
                "With no API key, netfit serves its own machine only. Set NETFIT_API_KEY on the "
                "service to call it from elsewhere.",
            )
        host = headers.get(b"host", b"localhost").lower()
        name = _host_name(host)
        if not (is_loopback(name) or name in self._allowed_hosts):
            raise Refusal(
                403,
                "The Host header does not name this machine. Call netfit as localhost, list the "
                "name in NETFIT_ALLOWED_HOSTS, or set NETFIT_API_KEY.",
            )
        origin = headers.get(b"origin")
        if origin is not None and origin.lower().partition(b"://")[2] != host:
            raise Refusal(
                403,
                "The Origin header names another site. With no API key, only netfit's own page "
                "may call it from a browser.",
            )


def is_public(path: str) -> bool:
    return _PUBLIC.fullmatch(path) is not None


def needs_full_key() -> Refusal:
    return Refusal(403, "This key may only predict on data that it sends. Use NETFIT_API_KEY.")


@lru_cache(maxsize=64)
def _host_name(host: bytes) -> str:
    try:
        return urlsplit(f"//{host.decode('latin-1')}").hostname or ""
    except ValueError:
        return ""
