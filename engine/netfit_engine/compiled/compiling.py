"""The two ways in which netfit compiles a function: as an entry point, or as a part of one."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock
from numba import types
from numba.core.compiler import Compiler

from netfit_engine.compiled.pipelines import PartCompiler, ShortLoopCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

INT = types.int64
FLOAT = types.float64
VECTOR = types.Array(FLOAT, 1, "C")
MATRIX = types.Array(FLOAT, 2, "C")
INDICES = types.Array(INT, 1, "C")
EITHER_MATRIX = (MATRIX.copy(dtype=types.float32), MATRIX)
CONST_MATRIX = MATRIX.copy(readonly=True)

# Kernels allocate nothing, so they can do without numba's reference counting. It has no public
# switch, which is why numba's version is bounded.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_COMPILED_FOLDERS = ("activations", "compiled", "likelihoods", "kernels")


@cache
def _source_digest() -> str:
    digest, engine = hashlib.sha256(), Path(__file__).parents[1]
    for folder in _COMPILED_FOLDERS:
        for path in sorted((engine / folder).glob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


class Kernel:
    """Compiled, or loaded from numba's cache, when it is first called."""

    def __init__(
        self, function: Callable[..., Any], signatures: Sequence[tuple[Any, ...]], compiler: type
    ) -> None:
        self._function, self._signatures, self._compiler = function, list(signatures), compiler

    @cached_property
    def compiled(self) -> Any:
        # The cache watches only the function's own file, and is named after the function. With
        # the digest in that name, a change to any of its parts compiles it again.
        self._function.__qualname__ = f"{self._function.__name__}_{_source_digest()}"
        options = {"nogil": True, "cache": True, "pipeline_class": self._compiler}
        dispatcher = numba.njit(**options, **_OPTIONS)(self._function)
        # Processes that race to compile would corrupt the cache.
        with FileLock(Path(dispatcher.stats.cache_path, f"{self._function.__name__}.lock")):
            for signature in self._signatures:
                dispatcher.compile(signature)
        dispatcher.disable_compile()
        return dispatcher

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled(*arguments)


def kernel(
    *signatures: tuple[Any, ...], short_loops: bool = False
) -> Callable[[Function], Function]:
    compiler = ShortLoopCompiler if short_loops else Compiler

    def decorate(function: Function) -> Function:
        return cast(Function, Kernel(function, signatures, compiler))

    return decorate


def inlined(function: Function) -> Function:
    options = {"forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(pipeline_class=PartCompiler, **options, **_OPTIONS)(function))


def switch(parts: Sequence[Callable[..., Any]]) -> Callable[..., Any]:
    """A part that calls `parts[code](*arguments)`, given the code and those arguments."""
    first = parts[0]
    if len(parts) == 1:
        return inlined(lambda code, *arguments: first(*arguments))
    rest = switch(parts[1:])

    @inlined
    def first_or_rest(code: int, *arguments: Any) -> Any:
        if code == 0:
            return first(*arguments)
        return rest(code - 1, *arguments)

    return first_or_rest
