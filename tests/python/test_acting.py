"""Acting on a model, in this process and on a service."""

import numpy as np
import pytest

import netfit

pytestmark = pytest.mark.filterwarnings("ignore::netfit.NetfitWarning")


def test_the_best_input_rests_at_the_setpoint_with_the_linear_gain(tank):
    best = tank.optimize(setpoints={"level": 3})
    linear = tank.linearize(best["inputs"])
    higher = tank.predict({"pump": [best["inputs"]["pump"] + 1e-4]}, initial="steady")["level"]
    assert linear["outputs"] == pytest.approx({"level": 3}, abs=1e-4)
    assert linear["steady_gain"]["level"]["pump"]["value"] == pytest.approx(
        (higher[0] - linear["outputs"]["level"]) / 1e-4, rel=1e-3
    )
    assert linear["frequency_response"]["phase"].shape == (1, 1, 200)


def test_a_loop_goes_on_through_rows_with_no_measurement(tank, log):
    aim = {"setpoints": {"level": 3}, "horizon": 5, "interval": 0.9}
    log = log[:70].assign(level=log["level"].where(log.index % 7 != 3))
    plan = tank.control(**aim, history=log[:40])
    for row in log[40:].to_dict("records"):
        plan = tank.control(**aim, history=row, state=plan["state_before"])
    np.testing.assert_allclose(plan["inputs"], tank.control(**aim, history=log)["inputs"])
    assert (plan["lower"] < plan["outputs"]).all()


def test_a_plan_holds_a_category_and_follows_what_is_fixed(place):
    rng = np.random.default_rng(0)
    heat, wind = rng.uniform(0, 1, (2, 300))
    door, room = rng.choice(["open", "shut"], 300), np.zeros(301)
    for step, gained in enumerate(2 * heat - 0.5 * wind - 0.2 * (door == "open")):
        room[step + 1] = 0.5 * room[step] + gained
    log = {"heat": heat, "wind": wind, "door": door, "room": room[:-1]}
    network = {"hidden": [], "input_delays": [1], "output_delays": [1]}
    model = place(netfit.fit(log, "room", network=network, max_iterations=20))

    gust = [0.0] * 20 + [1.0] * 20
    plan = model.control({"room": 1.5}, history=log, fixed={"wind": gust})
    assert plan["inputs"][:, 1].tolist() == gust
    assert set(plan["inputs"][:, 2]) == {door[-1]}
    assert plan["inputs"][-1, 0] - plan["inputs"][12, 0] == pytest.approx(0.25, abs=0.01)
    shares = model.evaluate(log, importance=True)["targets"]["room"]["importance"]
    assert shares["heat"] > 0.8 > shares["wind"] > shares["door"] > 0


@pytest.mark.parametrize("suffix", [".fmu", ".casadi"])
def test_a_suffix_names_the_export(tank, suffix, tmp_path):
    tank.save(path := tmp_path / f"tank{suffix}")
    assert path.read_bytes() == tank.export(suffix[1:])
