"""Measures a .mat file before it is loaded."""

import math
import struct
import zlib
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO

from netfit_engine.base.errors import InvalidInput
from netfit_reading.task import Task

_HEADER_BYTES = 128
_HDF5 = 2
_COMPRESSED = 15
_BYTES_PER_ARRAY = 128


def check_mat(path: Path, task: Task) -> None:
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
        if 0 in header[:4]:  # version 4, which has no compression
            return
        # The version is in these bytes, whatever the text before them says.
        byte_order = "<" if header.endswith(b"IM") else ">"
        if struct.unpack(f"{byte_order}H", header[124:126])[0] >> 8 == _HDF5:
            task.check_bytes(_hdf5_bytes(path))
            return
        for total in accumulate(_element_bytes(file, byte_order)):
            task.check_bytes(total)


def _element_bytes(file: BinaryIO, byte_order: str) -> Iterator[int]:
    """A piece at a time, and by unpacking, since the sizes that a file states may be wrong."""
    tag = struct.Struct(f"{byte_order}II")
    while len(raw := file.read(tag.size)) == tag.size:
        kind, size = tag.unpack(raw)
        end = file.tell() + size
        unpack = zlib.decompressobj().decompress if kind == _COMPRESSED else bytes
        while piece := file.read(min(end - file.tell(), 2**14)):
            yield len(unpack(piece))


def _hdf5_bytes(path: Path) -> int:
    """An array counts each time that it is referred to, since each gets a copy."""
    import h5py

    sizes: dict[Any, int] = {}
    file_bytes = path.stat().st_size

    def size(item: Any) -> int:
        if item.id not in sizes:
            content = group_bytes(item) if isinstance(item, h5py.Group) else array_bytes(item)
            sizes[item.id] = _BYTES_PER_ARRAY + content
        return sizes[item.id]

    def group_bytes(group: Any) -> int:
        names = [name for name in group if (group.name, name) != ("/", "#refs#")]
        if not all(isinstance(group.get(name, getlink=True), h5py.HardLink) for name in group):
            raise _points_outside()
        return sum(size(group[name]) for name in names)

    def array_bytes(array: Any) -> int:
        if array.external or array.is_virtual:
            raise _points_outside()
        own = int(array.size * max(array.dtype.itemsize, 8))
        if array.chunks:
            own = max(own, math.prod(array.chunks) * array.dtype.itemsize)
        if array.attrs.get("MATLAB_empty"):  # then it holds only a shape
            return 8 * math.prod(array[()].ravel().tolist()) if array.size <= 32 else 2**63
        if not array.dtype.hasobject:
            return own
        if array.size > file_bytes:
            return 2**63
        return own + sum(size(array.file[reference]) for reference in array[()].flat)

    with h5py.File(path, "r") as file:
        return size(file["/"])


def _points_outside() -> InvalidInput:
    return InvalidInput("The .mat file refers to data in other files. Save it again from MATLAB.")
