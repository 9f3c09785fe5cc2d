"""Makes every kernel ready ahead of its first call."""

from netfit_engine.compiled.compiling import Kernel
from netfit_engine.kernels import (
    adam,
    batches,
    gradient,
    jacobian,
    novelty,
    products,
    running,
    scaling,
    whitening,
)


def compile_kernels() -> None:
    """For a server, so that no request waits and no forked process compiles."""
    modules = (adam, batches, gradient, jacobian, novelty, products, running, scaling, whitening)
    for module in modules:
        for member in vars(module).values():
            if isinstance(member, Kernel):
                _ = member.compiled
