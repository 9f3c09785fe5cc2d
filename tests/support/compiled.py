"""A model's C export, compiled and loaded."""

import ctypes
import subprocess

import numpy as np

from netfit_engine.formats.registry import export_model

STRICT_C = ["cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]


class Compiled:
    def __init__(self, model, folder):
        (folder / "model.c").write_bytes(export_model(model, "c").content)
        subprocess.run([*STRICT_C, "model.c", "-o", "model.so", "-lm"], cwd=folder, check=True)
        self.library = ctypes.CDLL(str(folder / "model.so"))
        self.state = np.full(max(model.state_size, 1), np.nan)
        self.outputs = np.empty(model.members[0].dynamics.outputs)
        self.library.netfit_init(self.state.ctypes)

    def step(self, row, status=0):
        row = np.array(row, dtype=float)
        assert (
            self.library.netfit_step(self.state.ctypes, row.ctypes, self.outputs.ctypes) == status
        )
        return self.outputs.copy()
