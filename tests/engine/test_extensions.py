"""A family, a likelihood, an activation and an algorithm each take a file and a registry's line."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import netfit_engine
from netfit_engine.activations.activation import Activation
from netfit_engine.activations.formula import X
from netfit_engine.equations.loading import compile_kernels
from netfit_engine.families.hidden import HiddenLayers
from netfit_engine.likelihoods.likelihood import Likelihood
from netfit_engine.optimizers.interface import Optimizer

EXTENSIONS = Path(__file__).with_name("extensions")
ENTRIES = {
    "activations": "softplus.SOFTPLUS",
    "families": "wave.Wave",
    "likelihoods": "bounded.Cauchy()",
    "optimizers": "steepest.SteepestDescent",
}


def test_additions_work_although_the_old_kernels_are_cached(tmp_path):
    compile_kernels()
    engine = shutil.copytree(Path(netfit_engine.__file__).parent, tmp_path / "netfit_engine")
    for folder, entry in ENTRIES.items():
        module, registry = entry.split(".")[0], engine / folder / "registry.py"
        shutil.copy(EXTENSIONS / folder / f"{module}.py", engine / folder)
        text = re.sub(r",\n\)\n", f",\n    {entry},\n)\n", registry.read_text(), count=1)
        registry.write_text(f"from netfit_engine.{folder} import {module}\n{text}")

    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", EXTENSIONS / "use_them.py"],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert "5 passed" in result.stdout, result.stdout + result.stderr


@pytest.mark.parametrize("base", [HiddenLayers, Likelihood, Optimizer])
def test_half_a_class_is_an_error(base):
    class Half(base):
        pass

    with pytest.raises(TypeError, match="abstract"):
        Half()


def test_half_an_activation_is_an_error():
    with pytest.raises(TypeError, match="slope"):
        Activation(name="half", value=X * X, bounds=(0, 1))
