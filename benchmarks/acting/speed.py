"""A plan for 2 inputs and 20 steps, beside CasADi with IPOPT, and over HTTP.

The loop runs the four tanks with noise and a drifting load, and new setpoints every 30 steps.
netfit's time is the CPU time of `model.control` in Python, with the request's checks and the
observer's step. IPOPT gets the same state and cost for nothing, on the CasADi export expanded to
SX. It starts from its last solution and multipliers, shifted by a step, and stops at a tolerance of
1e-4. It counts with the faster of single and multiple shooting. Times are means over the loop.
"""

import time
from collections.abc import Iterator

import casadi
import numpy as np
import orjson

import netfit
from benchmarks.harness import print_table, running_service
from netfit.documents import plain
from netfit_engine.acting.offsets import with_lasting_disturbances
from netfit_engine.base.limits import Limits
from netfit_engine.formats.casadi import function_of
from netfit_engine.formats.registry import import_model
from tests.support.plants import PLANTS

HORIZON, STEPS, PENALTY = 20, 150, 1.0
PLANT = PLANTS["four tanks"]
NARX = {"input_delays": [1, 2], "output_delays": [1, 2]}
NETWORKS = {
    "Linear NARX": {"network": NARX | {"hidden": []}},
    "NARX, 10 nodes": {"network": NARX | {"hidden": [10]}},
    "State space, 10 nodes": {"network": {"type": "state_space", "hidden": [10], "input_delay": 1}},
    "Three NARX of 10 nodes": {"network": NARX | {"hidden": [10]}, "restarts": 3},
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


def loop(model: netfit.Model) -> Iterator[tuple[dict, dict, float]]:
    """Each step's request, its plan, and the CPU seconds for that."""
    rng, inputs, load = np.random.default_rng(0), np.array([3.0, 3.0]), np.zeros(2)
    levels = PLANT.rest(inputs)
    usual, names = levels[:2], model.inputs + model.targets
    request = {
        "setpoints": dict(zip(model.targets, usual.tolist(), strict=True)),
        "horizon": HORIZON,
        "bounds": dict.fromkeys(model.inputs, list(PLANT.bounds)),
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
        began = time.process_time()
        plan = model.control(**request)
        yield dict(request), plan, time.process_time() - began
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


def rows(service) -> Iterator[list[str]]:
    log = PLANT.log(0)
    for name, fields in NETWORKS.items():
        model = netfit.fit(log, ["y1", "y2"], max_iterations=30, **fields)
        requests, plans, seconds = zip(*loop(model), strict=True)
        givens = [
            np.array(
                [
                    *plan["state_before"]["values"],
                    *list(request["history"][0].values())[:2],
                    *request["setpoints"].values(),
                ]
            )
            for request, plan in zip(requests, plans, strict=True)
        ]
        runs = []
        for peer in (Peer(model, False), Peer(model, True)):
            runs.append(np.array([peer.cost_and_seconds(given) for given in givens])[1:].T)
        costs, theirs = min(runs, key=lambda run: run[1].mean())
        excess = np.array([plan["cost"] for plan in plans[1:]]) / costs - 1
        median, p99 = 1e3 * np.quantile(over_http(service, model, list(requests)), [0.5, 0.99])
        ours = np.mean(seconds[1:])
        yield [
            name,
            f"{1e3 * ours:.2f}",
            f"{1e3 * theirs.mean():.2f}",
            f"{theirs.mean() / ours:.1f}×",
            f"{np.abs(excess).max():.2%}",
            f"{median:.1f}",
            f"{p99:.1f}",
        ]


def report(options) -> None:
    header = ["Model", "netfit, ms", "IPOPT, ms", "Ratio", "Costs differ by", "HTTP, ms", "p99"]
    with running_service() as service:
        print_table(header, rows(service))
