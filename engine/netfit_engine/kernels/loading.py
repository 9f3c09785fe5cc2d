"""Lists the networks' kernels, so that they can be made ready ahead of their first call."""

from netfit_engine.compiled.compiling import Kernel
from netfit_engine.kernels import (
    adam,
    batches,
    gradient,
    gram,
    jacobian,
    novelty,
    products,
    running,
    scaling,
    whitening,
)


def kernels() -> list[Kernel]:
    """Those that share the parts of a step come first."""
    stepping = (gradient, jacobian, running, products)
    modules = (*stepping, gram, batches, adam, novelty, scaling, whitening)
    found = (member for module in modules for member in vars(module).values())
    return [member for member in found if isinstance(member, Kernel)]
