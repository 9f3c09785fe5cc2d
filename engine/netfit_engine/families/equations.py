"""The user's own equations, with a network for what they leave out."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from netfit_engine.base.errors import InvalidInput, json_pointer
from netfit_engine.base.limits import Limits
from netfit_engine.data.encoding import NumberCoding, key_for, listing
from netfit_engine.dynamics.interface import Dynamics
from netfit_engine.equations.dynamics import EquationDynamics
from netfit_engine.equations.parser import nearest_name
from netfit_engine.equations.program import Program
from netfit_engine.equations.spec import EquationSpec
from netfit_engine.equations.system import System, system_of
from netfit_engine.families.family import (
    Changes,
    Family,
    NamedColumns,
    SearchSpace,
    StepsNeeded,
    Use,
)
from netfit_engine.graph import Graph
from netfit_engine.training.equations.guesses import request_weights
from netfit_engine.training.equations.schedule import EquationSchedule
from netfit_engine.training.options import FilledTraining, Training, Tuning
from netfit_engine.training.split import Split

_IGNORED = ("algorithm", "ensemble", "history", "initialization")
_MOST_RESTARTS, _MOST_WITH_NETS = 8, 4
_WORK_FOR_RESTARTS = 500_000
"""Runs are added while their rows times their operations are fewer."""


class Equations(EquationSpec, Family):
    """A curve, or difference or differential equations, whose parameters are fitted."""

    type: Literal["equations"] = "equations"

    needs_exact_inputs: ClassVar[bool] = True
    models_noise: ClassVar[bool] = True

    @property
    def system(self) -> System:
        return system_of(self)

    @property
    def is_dynamic(self) -> bool:
        return self.system.is_dynamic

    @property
    def is_continuous(self) -> bool:
        return self.system.is_continuous

    @property
    def is_anchored(self) -> bool:
        return self.system.is_anchored

    @property
    def is_linear(self) -> bool:
        return False

    def training_defaults(self) -> dict[str, object]:
        """The optimum itself is wanted, to all its digits."""
        system = self.system
        defaults: dict[str, object] = {"error_goal": 0.0, "ensemble": False}
        if not (system.nets or system.states):
            defaults["min_change"] = 0.0
        return defaults | {"max_iterations": 300 if system.nets else 1_000}

    def default_restarts(self, rows: int) -> int:
        affordable = _WORK_FOR_RESTARTS // (rows * self.system.operations)
        return min(max(affordable, 2), _MOST_WITH_NETS if self.system.nets else _MOST_RESTARTS)

    def named_columns(self, present: Sequence[str]) -> NamedColumns:
        system, spellings = self.system, dict.fromkeys(present)
        for name in self.outputs:
            if key_for(name, spellings) is None:
                nearest = nearest_name(name, present)
                raise InvalidInput(
                    f"The data has no column {name[:80]!r}, which `outputs` names as a target."
                    + (f" Did you mean {nearest!r}?" if nearest else "")
                    + f" Its columns are {listing(present)}.",
                    json_pointer(["network", "outputs", name[:200]]),
                )
        for name in system.columns:
            if key_for(name, spellings) is None:
                raise system.unknown_name(name, present)
            if key_for(name, self.outputs) is not None:
                raise system.misused(
                    name, "is a target, so it cannot be an input", "Use the state that gives it."
                )
        time = key_for("time", spellings) if system.uses_time else None
        return NamedColumns(list(system.columns), list(self.outputs), time)

    def check(self, use: Use) -> None:
        system = self.system
        if use.task == "classification":
            raise InvalidInput("Equations give numbers, not classes. Use another type.", "/task")
        for name in system.unused_parameters():
            raise InvalidInput(
                f"No expression uses the parameter {name!r}. Use it, or remove it.",
                json_pointer(["network", "parameters", name]),
            )
        if not (self.parameters or self.states or system.nets):
            raise InvalidInput(
                "There is nothing to fit. Add a parameter or a `net` term.", "/network/parameters"
            )
        defaults = Training().with_defaults(self.training_defaults())
        for name in _IGNORED if system.nets else (*_IGNORED, "regularization"):
            if getattr(use.training, name) != getattr(defaults, name):
                raise InvalidInput(
                    f"`{name}` has no effect on these equations. Remove it.", f"/training/{name}"
                )
        if not system.nets and self.hidden != Equations.model_fields["hidden"].default:
            raise InvalidInput(
                "`hidden` sizes `net` terms, and there is none. Remove it.", "/network/hidden"
            )

    def check_step(self, step: float, limits: Limits) -> None:
        for dead_time in self.system.dead_times(request_weights(self.system)):
            steps = int(min(dead_time / step, 1e18))
            found, mend = f"A dead time is {steps:,} steps long", "Check its unit"
            limits.check("max_delay", steps, found=found, mend=mend, pointer="/network")

    def steps_needed(self) -> StepsNeeded:
        return StepsNeeded(2 if self.is_dynamic else 1)

    def dynamics(self, inputs: int, outputs: int) -> Dynamics:
        """On signals that are not scaled, and with no dead time: it only serves to size a job."""
        system = self.system
        sides = (
            [NumberCoding(name=name, offset=0.0, scale=1.0) for name in names]
            for names in (system.columns, system.outputs)
        )
        program = Program(system, next(sides), next(sides), float("inf"))
        return EquationDynamics(program, request_weights(system), False)

    def builds(self, graph: Graph) -> bool:
        return False

    def schedule(self, split: Split, training: FilledTraining) -> EquationSchedule:
        return EquationSchedule(self.system, self, split, training)

    def describe(self) -> list[str]:
        counts = {"parameters": len(self.parameters), "states": len(self.states)}
        words = [self.type, *(f"{count} {name}" for name, count in counts.items() if count)]
        if self.system.nets:
            words.append(f"nets with {'-'.join(map(str, self.hidden)) or 'no'} hidden")
        return words

    @classmethod
    def candidates(cls, space: SearchSpace) -> list[tuple[Family, Tuning]]:
        return []

    def neighbours(self, space: SearchSpace) -> Changes:
        return {}
