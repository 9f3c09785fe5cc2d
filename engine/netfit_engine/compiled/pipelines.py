"""Two changes to numba's compiler. Neither has a public switch, so numba's version is bounded."""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _PartLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # keeps the copy that callers get
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_final_module()


class _ShortLoopLibrary(JITCodeLibrary):  # type: ignore[misc]
    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            function.attributes.add("optsize")
        super().add_ir_module(module)


class _LibraryCompiler(Compiler):  # type: ignore[misc]
    library: type[JITCodeLibrary]

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class PartCompiler(_LibraryCompiler):
    """A part is optimised only within kernels, and gets no machine code of its own."""

    library = _PartLibrary


class ShortLoopCompiler(_LibraryCompiler):
    """Loops stay as written: short ones gain nothing by being unrolled or vectorised."""

    library = _ShortLoopLibrary
