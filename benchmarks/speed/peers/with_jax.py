"""A closed-loop NARX in JAX: a jitted scan, with jacfwd for LM and grad for the gradient."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.speed.cases import Shape, mean_seconds

jax.config.update("jax_enable_x64", True)

Residuals = Callable[[jax.Array], jax.Array]


def _problem(shape: Shape, dtype: str) -> tuple[Residuals, jax.Array]:
    inputs, targets = shape.data()
    padded = np.pad(inputs, ((shape.order, 0), (0, 0)))
    delayed = np.hstack([padded[shape.order - d :][: shape.rows] for d in range(shape.order)])
    regressors, measured = jnp.asarray(delayed, dtype), jnp.asarray(targets, dtype)
    hidden, fed_back = shape.hidden, shape.order * shape.outputs
    ends = np.cumsum([delayed.shape[1], fed_back, 1, shape.outputs]) * hidden

    def residuals(weights: jax.Array) -> jax.Array:
        from_inputs, from_outputs, bias, to_output, output_bias = jnp.split(weights, ends)
        from_inputs, from_outputs = (
            from_inputs.reshape(-1, hidden),
            from_outputs.reshape(-1, hidden),
        )
        to_output = to_output.reshape(hidden, -1)

        def step(past: jax.Array, row: jax.Array) -> tuple[jax.Array, jax.Array]:
            output = jnp.tanh(row @ from_inputs + past @ from_outputs + bias) @ to_output
            output += output_bias
            return jnp.concatenate([output, past[: -shape.outputs]]), output

        outputs = jax.lax.scan(step, jnp.zeros(fed_back, dtype), regressors)[1]
        return (outputs - measured).ravel()

    return residuals, jnp.asarray(np.random.default_rng(0).uniform(-0.2, 0.2, shape.weights), dtype)


def lm(shape: Shape, dtype: str, seconds: float) -> tuple[str, float]:
    residuals, weights = _problem(shape, dtype)
    damping = 3.0

    @jax.jit
    def linearize(weights: jax.Array) -> tuple[jax.Array, ...]:
        jacobian, errors = jax.jacfwd(lambda w: (residuals(w),) * 2, has_aux=True)(weights)
        return jacobian.T @ jacobian, errors @ jacobian, errors @ errors

    @jax.jit
    def attempt(
        weights: jax.Array, curvature: jax.Array, slope: jax.Array, damping: float
    ) -> tuple[jax.Array, jax.Array]:
        factor = jax.scipy.linalg.cho_factor(
            curvature + damping * jnp.eye(len(weights), dtype=dtype)
        )
        trial = weights - jax.scipy.linalg.cho_solve(factor, slope)
        return trial, jnp.sum(residuals(trial) ** 2)

    def iterate() -> None:
        nonlocal weights, damping
        curvature, slope, error = linearize(weights)
        for _ in range(10):
            trial, reached = attempt(weights, curvature, slope, damping)
            if float(reached) < float(error):
                weights, damping = trial, damping / 3
                return
            damping *= 4

    return f"JAX {jax.__version__}, {dtype}", mean_seconds(iterate, seconds, most=30)


def gradient(shape: Shape, dtype: str, seconds: float) -> tuple[str, float]:
    residuals, weights = _problem(shape, dtype)
    both = jax.jit(jax.value_and_grad(lambda w: jnp.sum(residuals(w) ** 2)))
    time = mean_seconds(lambda: jax.block_until_ready(both(weights)), seconds)
    return f"JAX {jax.__version__}, {dtype}", time
