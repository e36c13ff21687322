"""`irt.jit` can stand wherever `jax.jit` does."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import irt

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def test_it_is_a_decorator_with_options():
    @irt.jit(
        static_argnames="power", donate_argnames="x", out_shardings=jax.sharding.SingleDeviceSharding(jax.devices()[0])
    )
    def raised(x, power):
        """Its docstring."""
        return x**power if power > 1 else x

    given = jnp.asarray(X)
    np.testing.assert_array_equal(raised(given, 2), X**2)
    np.testing.assert_array_equal(raised(jnp.asarray(X), power=1), X)
    assert given.is_deleted()
    assert raised.__doc__ == "Its docstring."


def test_lowering_shows_the_pipeline_at_work():
    def twice_turned(x):
        return jnp.tanh(x.T).T + jnp.tanh(x.T).T

    assert jax.jit(twice_turned).lower(X).as_text().count("tanh") == 2
    lowered = irt.jit(twice_turned).lower(X)
    assert lowered.as_text().count("tanh") == 1
    np.testing.assert_allclose(lowered.compile()(X), 2 * np.tanh(X), rtol=1e-6)
    assert irt.jit(twice_turned).eval_shape(X).shape == X.shape


def test_it_binds_as_a_method_and_compiles_once_for_each_signature():
    traces = []

    class Scaler:
        @irt.jit(static_argnums=0)
        def scaled(self, x):
            traces.append(x.shape)
            return x * 2

    scaler = Scaler()
    for x in (X, X + 1, X[0]):
        np.testing.assert_array_equal(scaler.scaled(x), x * 2)
    assert traces == [(2, 3), (3,)]
    Scaler.scaled.clear_cache()
    scaler.scaled(X)
    assert len(traces) == 3


def test_a_misspelt_option_is_named():
    with pytest.raises(irt.UsageError, match="did you mean 'static_argnums'"):
        irt.jit(abs, static_argnum=0)


def test_python_runs_op_by_op_where_jit_is_disabled():
    with jax.disable_jit():
        np.testing.assert_array_equal(irt.jit(lambda x: x if x.sum() > 0 else -x)(jnp.asarray(X)), X)


def test_debug_nans_names_the_op():
    divide = irt.jit(lambda x: jax.lax.div(x, x))
    assert np.isnan(divide(X)[0, 0])
    with jax.debug_nans(True), pytest.raises(FloatingPointError, match="div"):
        divide(X)


def test_it_can_be_pickled_after_a_call():
    power = irt.jit(pow, static_argnums=np.int64(1))
    np.testing.assert_array_equal(power(X, 2), X**2)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(power))(X, 3), X**3)
