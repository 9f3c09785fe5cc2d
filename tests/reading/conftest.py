import math

import pytest

from netfit_engine.base.limits import Limits
from netfit_reading import ReadOptions, read_table


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Reads text or bytes as an uploaded file, which has no telling name."""
    path = tmp_path_factory.mktemp("uploads") / "body"

    def read(content, *, limits=None, max_bytes=2**28, codings=(), **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        limits = limits or Limits()
        return read_table(path, ReadOptions(**options), limits, max_bytes, codings=codings)

    return read


@pytest.fixture(scope="session")
def cells():
    """The values of a reading or of inline data by column, with None where one is missing."""

    def shown(column, value):
        if math.isnan(value):
            return None
        return column.labels[int(value)] if column.summary.type == "text" else value

    return lambda result: {
        name: [shown(column, value) for value in column.values.tolist()]
        for name, column in result.table.columns.items()
    }
