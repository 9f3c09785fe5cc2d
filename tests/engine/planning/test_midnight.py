"""A log that gives only the time of day."""

from tests.support.plans import NARX, planned_samples
from tests.support.tables import table


def test_times_of_day_run_on_past_midnight():
    hours = list(range(20, 60))
    clock = [3600 * (hour % 24) for hour in hours]
    data = table({"t": {"type": "time", "unit": "s"}}, t=clock, u=hours, y=hours)
    _, samples = planned_samples(
        data, roles={"time_column": "t"}, network=NARX, training={"scaling": "none"}
    )
    assert samples.sequences == (range(40),)
    assert samples.inputs[:, 0].tolist() == hours
