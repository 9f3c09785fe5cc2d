"""torch-levenberg-marquardt in float32 with Cholesky, at the faster of its two ways of batching."""

from importlib.metadata import version

import torch
import torch_levenberg_marquardt as tlm

from benchmarks.speed.cases import Shape, mean_seconds

SLICE = 2048


def lm(shape: Shape, seconds: float) -> tuple[str, float]:
    batches = [None, SLICE] if shape.rows > SLICE else [None]
    fastest = min(_step_seconds(shape, batch, seconds) for batch in batches)
    return f"torch-levenberg-marquardt {version('torch-levenberg-marquardt')}", fastest


def _step_seconds(shape: Shape, batch: int | None, seconds: float) -> float:
    torch.manual_seed(0)
    inputs, targets = (torch.tensor(array, dtype=torch.float32) for array in shape.data())
    model = torch.nn.Sequential(
        torch.nn.Linear(shape.inputs, shape.hidden),
        torch.nn.Tanh(),
        torch.nn.Linear(shape.hidden, shape.outputs),
    )
    module = tlm.training.LevenbergMarquardtModule(
        model, tlm.loss.MSELoss(), solve_method="cholesky", max_batch_size=batch
    )
    return mean_seconds(lambda: module.training_step(inputs, targets), seconds, most=100)
