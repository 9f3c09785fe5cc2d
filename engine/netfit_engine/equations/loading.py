"""Makes every kernel ready ahead of its first call: the networks', and the one for equations."""

from typing import cast

from netfit_engine.compiled.compiling import Kernel
from netfit_engine.equations.kernel import run_equations
from netfit_engine.kernels import loading


def compile_kernels(*, backwards: bool = False) -> None:
    """For a server, so that no request waits and no forked process compiles. Two processes that
    start from opposite ends share the work, through the cache."""
    kernels = [*loading.kernels(), cast(Kernel, run_equations)]
    for kernel in reversed(kernels) if backwards else kernels:
        _ = kernel.compiled
