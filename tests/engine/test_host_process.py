"""The engine is a guest in its caller's process."""

import subprocess
import sys
import warnings

from threadpoolctl import threadpool_info, threadpool_limits

from tests.support.training import Host, surface, train

IMPORT_ALL = """
import gc, importlib, pkgutil, scipy.linalg, threadpoolctl, netfit_engine
threadpoolctl.threadpool_limits(3)
for module in pkgutil.walk_packages(netfit_engine.__path__, "netfit_engine."):
    importlib.import_module(module.name)
from netfit_engine.compiled.compiling import Kernel
kernels = [each for each in gc.get_objects() if isinstance(each, Kernel)]
print(len(kernels) > 5, any("compiled" in vars(kernel) for kernel in kernels))
print({pool["num_threads"] for pool in threadpoolctl.threadpool_info()})
"""


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_importing_compiles_nothing_and_leaves_blas_alone():
    result = subprocess.run([sys.executable, "-c", IMPORT_ALL], capture_output=True, text=True)
    assert result.stdout.splitlines() == ["True False", "{3}"], result.stderr


def test_blas_has_one_thread_only_while_a_job_runs():
    during, host = [], Host()
    host.report = lambda entry: during.append(blas_threads())
    filters = list(warnings.filters)
    with threadpool_limits(3):
        train(surface(), host=host, network={"type": "mlp"}, training={"max_iterations": 1})
        assert (during, blas_threads()) == ([{1}, {1}], {3})
    assert warnings.filters == filters
