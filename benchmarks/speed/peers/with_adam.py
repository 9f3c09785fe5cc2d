"""PyTorch's Adam."""

import os

import torch

from benchmarks.speed.cases import Shape, mean_seconds


class Sine(torch.nn.Module):
    def forward(self, sums: torch.Tensor) -> torch.Tensor:
        return torch.sin(sums)


ACTIVATIONS = {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU, "silu": torch.nn.SiLU, "sin": Sine}


def epoch(
    shape: Shape, hidden: list[int], activations: list[str], size: int, seconds: float
) -> tuple[str, float]:
    inputs, targets = (torch.tensor(array, dtype=torch.float32) for array in shape.data())
    model = torch.nn.Sequential()
    for before, units, name in zip([shape.inputs, *hidden], hidden, activations, strict=False):
        model.extend([torch.nn.Linear(before, units), ACTIVATIONS[name]()])
    model.append(torch.nn.Linear(hidden[-1], shape.outputs))
    optimizer = torch.optim.Adam(model.parameters(), fused=True)

    def work() -> None:
        for rows in torch.randperm(shape.rows).split(size):
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(model(inputs[rows]), targets[rows]).backward()
            optimizer.step()

    times = []
    for threads in (1, os.cpu_count() or 1):
        torch.set_num_threads(threads)
        times.append(mean_seconds(work, seconds))
    return f"PyTorch {torch.__version__}", min(times)
