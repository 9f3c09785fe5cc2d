"""jax-sysid on Silverbox: a linear state-space model plus a tanh layer, trained by L-BFGS."""

import time
from importlib.metadata import version

import jax
import jax.numpy as jnp
import numpy as np
from jax_sysid.models import Model

from benchmarks.speed.cases import Floats, public_set

STATES, HIDDEN = 3, 10


# jax-sysid passes `u` and `params` by name.
@jax.jit
def _next_state(x: jax.Array, u: jax.Array, params: list[jax.Array]) -> jax.Array:
    a, b, _, _, from_state, from_input, bias, to_state = params
    return a @ x + b @ u + to_state @ jnp.tanh(from_state @ x + from_input @ u + bias)


@jax.jit
def _output(x: jax.Array, u: jax.Array, params: list[jax.Array]) -> jax.Array:
    return params[2] @ x + params[3] @ u


def _trained(rows: Floats, epochs: int) -> tuple[Model, float]:
    random = np.random.default_rng(0)
    sizes = [(STATES, 1), (1, STATES), (1, 1), (HIDDEN, STATES), (HIDDEN, 1), (HIDDEN,)]
    parameters = [0.1 * random.normal(size=size) for size in [*sizes, (STATES, HIDDEN)]]
    model = Model(STATES, 1, 1, state_fcn=_next_state, output_fcn=_output)
    model.init(params=[0.5 * np.eye(STATES), *parameters])
    model.loss(rho_x0=1e-8, rho_th=1e-8)
    model.optimization(adam_epochs=0, lbfgs_epochs=epochs, iprint=-1, memory=50)
    start = time.perf_counter()
    model.fit(rows[:, 1:], rows[:, :1])
    return model, time.perf_counter() - start


def silverbox(folder: str, epochs: int, warmup: int) -> tuple[str, float, float]:
    """Its test RMSE, and its training time less that of a one-epoch run, which is compiling."""
    train, test = public_set(folder, "silverbox")
    mean, spread = train.mean(0), train.std(0)
    train, test = (train - mean) / spread, (test - mean) / spread
    compiling = _trained(train, 1)[1]
    model, seconds = _trained(train, epochs)
    past = test[:warmup]
    state = model.learn_x0(past[:, :1], past[:, 1:], verbosity=False, LBFGS_refinement=True)
    errors = (np.asarray(model.predict(state, test[:, :1])[0]) - test[:, 1:])[warmup:] * spread[1]
    label = f"jax-sysid {version('jax-sysid')}, {STATES} states, {HIDDEN} hidden"
    return label, float(np.sqrt(np.mean(errors**2))), seconds - compiling
