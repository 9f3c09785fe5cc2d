"""What the store refuses. Each message names the cause and the mend.

NetfitError
├── NotFound
├── Conflict
├── KeyReused
├── QueueFull
├── StorageFull
├── StoreUnavailable
│   └── MissingPermission
└── LayoutMismatch
"""

from netfit_engine.base.errors import NetfitError


class NotFound(NetfitError):
    """No dataset, job, model or alias goes by that reference."""


class Conflict(NetfitError):
    """The resource is in use, or is not in the state that the caller expects."""


class KeyReused(NetfitError):
    """An idempotency key came with a request other than its first."""


class QueueFull(NetfitError):
    """Too many jobs are waiting."""


class StorageFull(NetfitError):
    """The quota, Redis's memory or its disk has no room for new work."""


class StoreUnavailable(NetfitError):
    """Redis does not answer. A write that ends this way may still have taken effect."""


class MissingPermission(StoreUnavailable):
    """Redis's access control list denies netfit something that it needs."""


class LayoutMismatch(NetfitError):
    """A later version of netfit has written the data, or has changed its layout."""
