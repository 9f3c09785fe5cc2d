"""Reads LabVIEW's binary TDMS files, with npTDMS."""

from pathlib import Path

import numpy as np
import polars as pl

from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.summary import CLOCK_NAME
from netfit_reading.arrays import Array, array_columns, sample_times
from netfit_reading.frames import to_series
from netfit_reading.task import NamedCells, Task


def read_tdms(path: Path, task: Task) -> NamedCells:
    """Channels are named `group.channel`, or just `channel` where one group has them all."""
    from nptdms import TdmsFile  # only where there is such a file to read

    with path.open("rb") as file, TdmsFile.open(file) as tdms:
        filled = [c for group in tdms.groups() for c in group.channels() if len(c)]
        task.check_bytes(8 * sum(map(len, filled)))
        if tdms.file_status.incomplete_final_segment:
            task.notes.append("The file is cut short. Read the samples that it holds.")
        is_grouped = len({channel.group_name for channel in filled}) > 1
        channels = {f"{c.group_name}.{c.name}" if is_grouped else c.name: c for c in filled}
        arrays = {name: _typed(channel[:]) for name, channel in channels.items()}
    units = {name: str(c.properties.get("unit_string", "")) for name, c in channels.items()}
    columns = array_columns(arrays, task, units)

    group = f"{task.options.variables[0]}." if task.options.variables else ""
    used = [channels[name if name in channels else group + name] for name, _ in columns]
    waveforms = [channel for channel in used if "wf_increment" in channel.properties]
    steps = sorted({float(channel.properties["wf_increment"]) for channel in waveforms})
    if steps and not np.isclose(steps[0], steps[-1], rtol=1e-6, atol=0):
        raise InvalidInput(
            f"The channels have different sample times, from {steps[0]:g} to {steps[-1]:g} s. "
            f"Choose those of one rate, with variables={columns[0][0]}, for example."
        )
    if not steps or any(c.dtype.kind == "M" or CLOCK_NAME.fullmatch(c.name) for c in used):
        return columns
    start = waveforms[0].properties.get("wf_start_offset", 0)
    task.units.insert(0, "")
    return [("time", sample_times(start + steps[0] * np.arange(len(used[0])))), *columns]


def _typed(values: Array) -> Array | pl.Series:
    if values.dtype.kind == "M":
        return to_series("", values).dt.replace_time_zone("UTC")
    return to_series("", values) if values.dtype.kind == "O" else values
