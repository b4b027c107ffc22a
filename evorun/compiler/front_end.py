"""Stops Numba once it has LLVM's IR. Its own machine code would be thrown away, after a third of the time.

It could not be made, either: the IR names a GPU's intrinsics, and symbols that only the loader has.
"""

from typing import Any

from numba.core import codegen


class _Unfinished(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


def stop_numba_at_ir() -> None:
    """For the whole process."""
    codegen.JITCPUCodegen._library_class = _Unfinished
    codegen.JITCPUCodegen.set_env = lambda *_: None
