"""The time of an epoch of Adam, in float32 and with the same minibatches on both sides.

netfit's figure is one run, which uses one core, and includes its running average and its estimate
of the error. PyTorch has the data in memory and a fused Adam, on one thread or all, whichever is
faster.
"""

from collections.abc import Iterator

from benchmarks.harness import print_table
from benchmarks.speed import subject
from benchmarks.speed.bench import Bench, ms, ratio
from benchmarks.speed.cases import Shape, as_columns

CASES = [
    (Shape(1_000, 8, 50), [50], ["tanh"], 64),
    (Shape(10_000, 8, 96), [96, 48, 48], ["sin", "silu", "silu"], 200),
    (Shape(10_000, 20, 128, 4), [128, 128, 128], ["relu"] * 3, 250),
    (Shape(10_000, 64, 256), [256, 256], ["silu"] * 2, 250),
]
"""The data's shape, the hidden layers, their activations and the rows of a minibatch."""


def adam(bench: Bench) -> None:
    """An epoch of minibatch Adam"""

    def rows() -> Iterator[list[object]]:
        for shape, hidden, activations, size in CASES[: 1 if bench.brief else None]:
            request = subject.plain_request(shape, 9, "adam")  # so brief that no row is reserved
            request["network"] |= {"hidden": hidden, "activation": activations}
            request["training"]["batch_size"] = size
            columns = as_columns(*shape.data())
            ours = min(subject.iteration_seconds(columns, request) for _ in range(3))
            case = {"shape": shape, "hidden": hidden, "activations": activations, "size": size}
            peer, theirs = bench.peer("with_adam")("epoch", **case, seconds=bench.seconds / 2)
            layers = "-".join(map(str, [shape.inputs, *hidden, shape.outputs]))
            yield [f"{shape.rows:,} × {layers}", peer, ms(theirs), ms(ours), ratio(theirs, ours)]

    print_table(["Shape", "Peer", "Peer, ms", "Engine, ms", "Engine ratio"], rows())
