"""Every likelihood. The first for each task is that task's default."""

from typing import TYPE_CHECKING, Literal

from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.samples import Task
from netfit_engine.likelihoods import categorical, gaussian
from netfit_engine.likelihoods.likelihood import Likelihood

LIKELIHOODS: tuple[Likelihood, ...] = (
    gaussian.Gaussian(),
    categorical.Categorical(),
)

if TYPE_CHECKING:
    LossName = str
else:
    LossName = Literal[("auto", "robust", *(likelihood.name for likelihood in LIKELIHOODS))]


def likelihood_for(task: Task, loss: LossName) -> Likelihood:
    """`robust` is the squared loss on the samples that are left once bad readings are out."""
    name = "squared" if loss == "robust" else loss
    for likelihood in LIKELIHOODS:
        if likelihood.task == task and name in ("auto", likelihood.name):
            return likelihood
    raise InvalidInput(f"The loss `{loss}` is not for {task}. Remove `loss`.", "/training/loss")
