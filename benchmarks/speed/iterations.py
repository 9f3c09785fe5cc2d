"""The time of one iteration, on fixed shapes and on three drawn at random.

Both sides train the same network on the same data, with no penalty. netfit's figure is the mean
over a run of up to 100 iterations through `engine.training.fit`; a peer's is the mean over the
iterations that fill a second. Rejected LM steps count on both sides.

*Adaptive* is an iteration of netfit's default LM, which also bends its steps.

*Job* is the same run from submit to result over HTTP, with the data already uploaded, divided by
its iterations. It includes planning, loading, metrics and storing; the peer's time includes none.

*Rate* counts the operations of a plain symmetric JᵀJ alone, over the whole iteration's time, as a
share of the machine's float64 matrix-product rate. It passes 100% where netfit skips work by using
a layer's structure, or multiplies in float32.
"""

import sys
from collections.abc import Callable, Iterable, Iterator

from benchmarks.harness import print_table
from benchmarks.speed import subject
from benchmarks.speed.bench import Bench, ms, ratio
from benchmarks.speed.cases import Shape, as_columns, random_shapes

STATIC = [
    Shape(1_000, 8, 20),
    Shape(10_000, 8, 50),
    Shape(10_000, 20, 50),
    Shape(5_000, 20, 30, 10),
    Shape(100_000, 8, 20),
]
DYNAMIC = [Shape(500, 1, 5, order=2), Shape(5_000, 1, 10, order=3), Shape(50_000, 1, 20, order=4)]
MOST_PYRENN_WORK = 500_000
"""Steps × weights. Beyond it, one of pyrenn's iterations takes seconds."""
MOST_ITERATIONS = 100

PeerTimes = Callable[[Shape], Iterable[tuple[str, float]]]


def static_lm(bench: Bench) -> None:
    """A static LM iteration"""

    def peers(shape: Shape) -> Iterator[tuple[str, float]]:
        yield bench.peer("with_torch")("lm", shape=shape, seconds=bench.seconds)

    _compare(bench, _shapes(bench, STATIC), peers, "lm")


def closed_loop_lm(bench: Bench) -> None:
    """A closed-loop LM iteration"""

    def peers(shape: Shape) -> Iterator[tuple[str, float]]:
        yield from _jax(bench, "lm", shape)
        if shape.rows * shape.weights <= MOST_PYRENN_WORK:
            yield bench.peer("with_numpy")("pyrenn_lm", shape=shape)

    _compare(bench, _shapes(bench, DYNAMIC), peers, "lm")


def backprop(bench: Bench) -> None:
    """An epoch of online backpropagation"""

    def peers(shape: Shape) -> Iterator[tuple[str, float]]:
        yield bench.peer("with_numpy")("epoch", shape=shape, seconds=bench.seconds / 2)

    _compare(bench, _shapes(bench, STATIC[:2]), peers, "backprop")


def gradient(bench: Bench) -> None:
    """A gradient by backpropagation through time"""

    def rows() -> Iterator[list[object]]:
        for shape in _shapes(bench, DYNAMIC):
            ours = subject.gradient_seconds(shape, bench.seconds / 2)
            for peer, theirs in _jax(bench, "gradient", shape):
                yield [shape, peer, ms(theirs), ms(ours), ratio(theirs, ours)]

    print_table(["Shape", "Peer", "Peer, ms", "Engine, ms", "Engine ratio"], rows())


def _shapes(bench: Bench, fixed: list[Shape]) -> list[Shape]:
    if bench.brief:
        return fixed[:1]
    return fixed + random_shapes(bench.seed, 3, dynamic=fixed is DYNAMIC)


def _jax(bench: Bench, function: str, shape: Shape) -> Iterator[tuple[str, float]]:
    """In each precision, the fastest release at hand."""
    releases = [bench.peer("with_jax", p) for p in (sys.executable, bench.sysid_python) if p]
    for dtype in ("float64", "float32"):
        times = [
            jax(function, shape=shape, dtype=dtype, seconds=bench.seconds / 3) for jax in releases
        ]
        yield min(times, key=lambda named: named[1])


def _compare(bench: Bench, shapes: list[Shape], peers: PeerTimes, algorithm: str) -> None:
    header = ["Shape", "Peer", "Peer, ms", "Engine, ms", "Engine ratio", "Job, ms", "Job ratio"]
    rate = None
    if algorithm == "lm":
        rate, single = bench.peer("with_numpy")("product_rates", seconds=bench.seconds / 2)
        print(
            f"Matrix product: {rate / 1e9:.0f} GFLOP/s in float64, {single / 1e9:.0f} in float32.\n"
        )
        header += ["Rate", "Adaptive, ms"]

    def rows() -> Iterator[list[object]]:
        for shape in shapes:
            engine, job, *adaptive = _netfit(bench, shape, algorithm)
            operations = shape.rows * shape.outputs * shape.weights * (shape.weights + 1)
            share = [f"{operations / engine / rate:.0%}"] if rate else []
            for peer, theirs in peers(shape):
                ours = [ms(engine), ratio(theirs, engine), ms(job), ratio(theirs, job)]
                yield [shape, peer, ms(theirs), *ours, *share, *map(ms, adaptive)]

    print_table(header, rows())


def _netfit(bench: Bench, shape: Shape, algorithm: str) -> list[float]:
    """The seconds of an iteration in the engine, in a whole job and, for LM, by default."""
    columns = as_columns(*shape.data())
    first = subject.iteration_seconds(columns, subject.plain_request(shape, 2, algorithm))
    count = min(max(round(2 * bench.seconds / first), 10), MOST_ITERATIONS)
    request = subject.plain_request(shape, count, algorithm)
    engine = subject.iteration_seconds(columns, request)
    seconds, job = bench.job(bench.job_request(columns, request))
    history = bench.client.get(f"/v1/jobs/{job['id']}/history").json()["items"]
    times = [engine, seconds / history[-1]["iteration"]]
    if algorithm == "lm":
        adaptive = subject.plain_request(shape, count, classic=False)
        times.append(subject.iteration_seconds(columns, adaptive))
    return times
