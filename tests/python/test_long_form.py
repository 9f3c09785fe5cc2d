"""A frame with a time, a tag and a value in each row."""

import numpy as np
import pandas as pd

import netfit


def test_it_is_predicted_as_the_wide_frame_is(place):
    wide = pd.DataFrame({"time": np.arange(40), "u": np.sin(np.arange(40))})
    wide["y"] = 2 * wide["u"]
    long = wide.melt("time", var_name="tag")
    options = {"tag_column": "tag", "value_column": "value"}
    network = {"type": "mlp", "hidden": [2]}
    model = place(netfit.fit(long, targets=["y"], network=network, max_iterations=5, **options))
    assert model.inputs == ["u"]
    assert model.predict(long, **options)["y"].tolist() == model.predict(wide)["y"].tolist()
