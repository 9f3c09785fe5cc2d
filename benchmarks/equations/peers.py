"""One whole fit by one tool, in a process of its own. It prints the CPU seconds and the values.

    python -m benchmarks.equations.peers FOLDER PROBLEM TOOL

Imports and reading the file are not timed, and building and compiling are. All tools minimise the
same sum of squares from the same guesses, by single shooting unless they choose otherwise.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.equations.problems import PROBLEMS, Problem


class Arrays:
    """Each is (sequences, rows, …). The unknowns are the parameters, then any starts."""

    def __init__(self, problem: Problem, frame) -> None:
        parts = [p for _, p in frame.groupby(problem.sequence)] if problem.sequence else [frame]
        self.problem, targets = problem, list(problem.outputs)
        self.times = np.array([part[problem.time] for part in parts], float)
        self.inputs = np.array([part[problem.input or problem.time] for part in parts], float)
        self.targets = np.array([part[targets] for part in parts])
        self.spreads = frame[targets].to_numpy().std(axis=0)
        self.measured = [list(problem.states).index(name) for name in problem.outputs.values()]
        starts = [state["start"] for state in problem.states.values() if "start" in state]
        self.guess = np.array([*problem.guesses.values(), *starts], float)
        self.scales = np.where(self.guess == 0, 1.0, self.guess)

    def start(self, unknowns, first_input):
        count = len(self.problem.guesses)
        if len(self.guess) > count:
            return [unknowns[count], unknowns[count + 1]]
        return [first_input, 0.0 * first_input]


def runge_kutta(rates, x, h):
    a = rates(x)
    b = rates(x + h / 2 * a)
    c = rates(x + h / 2 * b)
    return x + h / 6 * (a + 2 * b + 2 * c + rates(x + h * c))


def with_scipy():
    from scipy.integrate import solve_ivp
    from scipy.optimize import least_squares

    def fit(problem: Problem, frame):
        data = Arrays(problem, frame)

        def run(unknowns, times, inputs):
            def rates(t, x):
                held = inputs[times.searchsorted(t, "right") - 1]
                return problem.rates(np, x, held, unknowns)

            longest = problem.step or np.inf  # it must not step over a change of the input
            start, span = data.start(unknowns, inputs[0]), times[[0, -1]]
            options = {"rtol": 1e-7, "atol": 1e-9, "max_step": longest}
            return solve_ivp(rates, span, start, t_eval=times, **options).y[data.measured].T

        def misses(unknowns):
            runs = [run(unknowns, *pair) for pair in zip(data.times, data.inputs, strict=True)]
            return ((np.array(runs) - data.targets) / data.spreads).ravel()

        return least_squares(misses, data.guess, x_scale="jac").x

    return fit


def with_jax():
    import jax
    import jax.numpy as jnp
    import optimistix

    jax.config.update("jax_enable_x64", True)
    jnp.ones(2).sum().block_until_ready()

    def fit(problem: Problem, frame):
        data = Arrays(problem, frame)

        def run(unknowns, times, inputs):
            def step(x, row):
                def rates(x):
                    return jnp.array(problem.rates(jnp, x, row[0], unknowns))

                def substep(_, x):
                    return runge_kutta(rates, x, row[1] / problem.substeps)

                return jax.lax.fori_loop(0, problem.substeps, substep, x), x

            rows = inputs, jnp.diff(times, append=times[-1])
            states = jax.lax.scan(step, jnp.array(data.start(unknowns, inputs[0])), rows)[1]
            return states[:, jnp.array(data.measured)]

        def misses(scaled, _):
            runs = jax.vmap(run, (None, 0, 0))(scaled * data.scales, data.times, data.inputs)
            return (runs - data.targets) / data.spreads

        solver = optimistix.LevenbergMarquardt(rtol=1e-6, atol=1e-8)
        found = optimistix.least_squares(misses, solver, data.guess / data.scales, throw=False)
        return np.array(found.value) * data.scales

    return fit


def with_casadi():
    import casadi

    casadi.load_nlpsol("ipopt")

    def fit(problem: Problem, frame):
        data = Arrays(problem, frame)
        x, row = casadi.SX.sym("x", 2), casadi.SX.sym("row", 2)
        p = casadi.SX.sym("p", len(problem.guesses))

        def rates(x):
            return casadi.vertcat(*problem.rates(casadi, x, row[0], p))

        after = x
        for _ in range(problem.substeps):
            after = runge_kutta(rates, after, row[1] / problem.substeps)
        steps = casadi.Function("step", [x, row, p], [after]).mapaccum(data.times.shape[1] - 1)
        scales = data.scales
        scaled, misses = casadi.MX.sym("z", len(scales)), []
        unknowns = scaled * scales
        for times, inputs, targets in zip(data.times, data.inputs, data.targets, strict=True):
            start = casadi.vertcat(*data.start(unknowns, inputs[0]))
            later = steps(start, np.array([inputs[:-1], np.diff(times)]), unknowns[: p.numel()])
            states = casadi.horzcat(start, later)[data.measured, :]
            misses.append(casadi.vec(np.diag(1 / data.spreads) @ (states - targets.T)))
        misses = casadi.vertcat(*misses)
        # Gauss-Newton's Hessian, as in CasADi's own example of system identification.
        jacobian, factor = casadi.jacobian(misses, scaled), casadi.MX.sym("factor")
        none = casadi.MX.sym("p", 0), casadi.MX.sym("g", 0)
        hessian = casadi.triu(factor * 2 * jacobian.T @ jacobian)
        options = {
            "hess_lag": casadi.Function("hessian", [scaled, none[0], factor, none[1]], [hessian]),
            "print_time": False,
            "ipopt": {"print_level": 0, "sb": "yes", "tol": 1e-4, "max_iter": 30},
        }
        solver = casadi.nlpsol("fit", "ipopt", {"x": scaled, "f": casadi.sumsqr(misses)}, options)
        return solver(x0=data.guess / scales)["x"].full()[:, 0] * scales

    return fit


def with_netfit():
    from benchmarks.equations.fitting import fit, values

    # Other equations load the libraries and the kernels, as a service does when it starts.
    times = np.arange(200.0)
    other = {"parameters": {"k": 1}, "states": {"x": {"rate": "u - k * x"}}, "outputs": {"y": "x"}}
    fit({"u": np.cos(times / 9), "y": np.sin(times / 9)}, other, restarts=1)
    return lambda problem, frame: list(
        values(fit(frame, problem.network(), **problem.options())).values()
    )


TOOLS = {"netfit": with_netfit, "jax": with_jax, "casadi": with_casadi, "scipy": with_scipy}

if __name__ == "__main__":
    folder, name, tool = sys.argv[1:]
    fit, problem = TOOLS[tool](), PROBLEMS[name]
    frame, began = problem.frame(Path(folder)), time.process_time()
    found = fit(problem, frame)
    seconds = time.process_time() - began
    print(json.dumps({"seconds": seconds, "values": list(found[: len(problem.guesses)])}))
