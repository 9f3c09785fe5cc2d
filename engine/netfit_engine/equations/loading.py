"""Makes every kernel ready ahead of its first call: the networks', and the one for equations."""

from typing import cast

from netfit_engine.compiled.compiling import Kernel
from netfit_engine.equations.kernel import run_equations
from netfit_engine.kernels import loading


def compile_kernels() -> None:
    loading.compile_kernels()
    _ = cast(Kernel, run_equations).compiled
