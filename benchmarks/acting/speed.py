"""A plan for 2 inputs and 20 steps, beside CasADi with IPOPT, and over HTTP.

The loop runs the four tanks with noise and a drifting load, and new setpoints every 30 steps. Each
side then repeats its steps on its own, and counts with the least mean CPU time of three passes.
*Solving* goes from a known state to the plan. A *whole call* is `model.control` in Python, which
also checks the request, corrects the state and judges the plan; beside it, IPOPT's side gets its
state from `predict`.

IPOPT has the same cost, on the CasADi export expanded to SX. It starts from its last solution and
multipliers, shifted by a step, and stops at a tolerance of 1e-4. It counts with the faster of
single and multiple shooting. netfit starts from the last inputs, held.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple
from unittest.mock import patch

import casadi
import numpy as np
import orjson

import netfit
from benchmarks.harness import print_table, running_service
from netfit.documents import plain
from netfit.local import local_model
from netfit_engine.acting import control
from netfit_engine.acting.offsets import with_lasting_disturbances
from netfit_engine.base.limits import Limits
from netfit_engine.formats.casadi import function_of
from netfit_engine.formats.registry import export_model, import_model
from tests.support.plants import PLANTS

HORIZON, STEPS, PENALTY, PASSES = 20, 150, 1.0, 3
PLANT = PLANTS["four tanks"]
NARX = {"input_delays": [1, 2], "output_delays": [1, 2]}
NETWORKS = {
    "Linear NARX": NARX | {"hidden": []},
    "NARX, 10 nodes": NARX | {"hidden": [10]},
    "State space, 10 nodes": {"type": "state_space", "hidden": [10], "input_delay": 1},
}
IPOPT = {
    "print_level": 0,
    "sb": "yes",
    "tol": 1e-4,
    "warm_start_init_point": "yes",
    "warm_start_bound_push": 1e-8,
    "warm_start_mult_bound_push": 1e-8,
    "mu_init": 1e-5,
}


class Peer:
    def __init__(self, trained: netfit.Model, multiple_shooting: bool) -> None:
        model, _ = with_lasting_disturbances(import_model(trained.export(), Limits()))
        step, self._size = function_of(model).expand(), model.state_size * multiple_shooting
        unknowns = casadi.SX.sym("unknowns", 2 + self._size, HORIZON)
        given = casadi.SX.sym("given", model.state_size + 4)
        state, last, setpoints, cost, gaps = given[:-4], given[-4:-2], given[-2:], 0, []
        for column in casadi.horzsplit(unknowns):
            outputs, state = step(column[:2], state)
            cost += casadi.sumsqr((outputs - setpoints) / [x.scale for x in model.targets])
            cost += PENALTY * casadi.sumsqr((column[:2] - last) / [x.scale for x in model.inputs])
            last = column[:2]
            if multiple_shooting:
                gaps.append(column[2:] - state)
                state = column[2:]
        problem = {"x": casadi.vec(unknowns), "p": given, "f": cost, "g": casadi.vertcat(*gaps)}
        self._solver = casadi.nlpsol("plan", "ipopt", problem, {"ipopt": IPOPT, "print_time": 0})
        low, high = (
            [end] * 2 + [far] * self._size
            for end, far in zip(PLANT.bounds, (-np.inf, np.inf), strict=True)
        )
        self._bounds = {"lbx": casadi.DM(low * HORIZON), "ubx": casadi.DM(high * HORIZON)}
        self._start = {"x0": np.tile([3.0, 3.0] + [0.0] * self._size, HORIZON)}

    def cost_and_seconds(self, given: np.ndarray) -> tuple[float, float]:
        began = time.process_time()
        found = self._solver(p=given, lbg=0, ubg=0, **self._bounds, **self._start)
        seconds = time.process_time() - began
        for name in ("x", "lam_x", "lam_g"):
            steps = found[name].full().reshape(HORIZON, -1)
            self._start[f"{name}0"] = np.vstack([steps[1:], steps[-1:]]).ravel()
        return float(found["f"]), seconds


class Step(NamedTuple):
    request: dict
    problem: tuple
    """What netfit's solver was given."""
    given: np.ndarray
    """What IPOPT is given: the state, the last inputs and the setpoints."""
    cost: float


def loop(model: netfit.Model) -> Iterator[Step]:
    rng, inputs, load = np.random.default_rng(0), np.array([3.0, 3.0]), np.zeros(2)
    levels = PLANT.rest(inputs)
    usual, names = levels[:2], model.inputs + model.targets
    request = {
        "setpoints": dict(zip(model.targets, usual.tolist(), strict=True)),
        "horizon": HORIZON,
        "bounds": dict.fromkeys(model.inputs, PLANT.bounds),
        "move_penalty": dict.fromkeys(model.inputs, PENALTY),
    }
    plan = model.control(**request, history=[dict(zip(names, [*inputs, *usual], strict=True))] * 60)
    for step in range(STEPS):
        if step % 30 == 0:
            aims = usual + rng.uniform(-2, 2, 2)
            request["setpoints"] = dict(zip(model.targets, aims.tolist(), strict=True))
        inputs, measured = plan["inputs"][0], levels[:2] + rng.normal(0, PLANT.noise, 2)
        row = dict(zip(names, np.append(inputs, measured).tolist(), strict=True))
        request = request | {"history": [row], "state": plan["state_before"]}
        with patch.object(control, "Problem", wraps=control.Problem) as built:
            plan = model.control(**request)
        given = np.r_[plan["state_before"]["values"], inputs, [*request["setpoints"].values()]]
        yield Step(dict(request), built.call_args.args, given, plan["cost"])
        load = 0.999 * load + rng.normal(0, PLANT.drift, 2)
        levels = PLANT.advance(levels, inputs, load)


def over_http(service, model: netfit.Model, requests: list[dict]) -> np.ndarray:
    """The seconds of each request, one at a time."""
    model_id = service.client.post("/v1/models", content=model.export()).json()["id"]
    seconds = []
    for request in requests * 7:
        past = {"inputs": request["history"], "outputs": request["history"]}
        changed = {"history": past, "state": request["state"] | {"model": model_id}}
        body, began = orjson.dumps(plain(request | changed)), time.perf_counter()
        service.client.post(f"/v1/models/{model_id}/control", content=body).raise_for_status()
        seconds.append(time.perf_counter() - began)
    return np.array(seconds[len(requests) // 3 :])


def models() -> Iterator[tuple[str, netfit.Model]]:
    log, members = PLANT.log(0), []
    for name, network in NETWORKS.items():
        model = netfit.fit(log, ["y1", "y2"], network=network, max_iterations=30)
        yield name, model
        last = import_model(model.export(), Limits())
        members += last.members
    together = replace(last, members=tuple(members), combine="mean")
    yield "The mean of those", local_model(export_model(together, "json").content, {})


def seconds_each(action: Callable[[Step], object], steps: list[Step]) -> float:
    passes = []
    for _ in range(PASSES):
        began = time.process_time()
        for step in steps:
            action(step)
        passes.append(time.process_time() - began)
    return min(passes) / len(steps)


def ipopt_seconds_and_costs(model: netfit.Model, steps: list[Step]) -> tuple[float, np.ndarray]:
    passes = []
    for peer in [Peer(model, False), Peer(model, True)] * PASSES:
        costs, seconds = np.transpose([peer.cost_and_seconds(step.given) for step in steps])
        passes.append((seconds[1:].mean(), costs))  # the first has no warm start
    return min(passes, key=lambda run: run[0])


def figures(service, model: netfit.Model) -> list[str]:
    def correct_state(step: Step) -> None:
        rows, state = step.request["history"], step.request["state"]
        model.ask("predict", inputs=rows, history=rows, state=state)

    steps = list(loop(model))
    solving = seconds_each(lambda step: control.Problem(*step.problem).solved(), steps)
    whole = seconds_each(lambda step: model.control(**step.request), steps)
    ipopt, costs = ipopt_seconds_and_costs(model, steps)
    latencies = over_http(service, model, [step.request for step in steps])
    return [
        f"{1e3 * solving:.2f}",
        f"{ipopt / solving:.1f}×",
        f"{1e3 * whole:.2f}",
        f"{(ipopt + seconds_each(correct_state, steps)) / whole:.1f}×",
        f"{np.abs([step.cost for step in steps] / costs - 1).max():.2%}",
        *(f"{1e3 * seconds:.1f}" for seconds in np.quantile(latencies, [0.5, 0.99])),
    ]


def report(options) -> None:
    header = ["Model", "Solving, ms", "Over IPOPT", "Whole call, ms", "Over IPOPT"]
    with running_service() as service:
        rows = ([name, *figures(service, model)] for name, model in models())
        print_table([*header, "Costs differ by", "HTTP, ms", "p99"], rows)
