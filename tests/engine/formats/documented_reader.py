"""A predictor written from docs/reference/weight-json.md alone. It imports nothing of netfit."""

import math
import statistics

ACTIVATIONS = {
    "linear": lambda x: x,
    "tanh": math.tanh,
    "sigmoid": lambda x: 1 / (1 + math.exp(-x)),
    "relu": lambda x: max(x, 0.0),
    "sin": math.sin,
    "silu": lambda x: x / (1 + math.exp(-x)),
}


def encode(columns, row):
    signals = []
    for column, value in zip(columns, row, strict=True):
        if "categories" in column:
            signals += [float(value == category) for category in column["categories"]]
        else:
            signals.append((value - column["offset"]) / column["scale"])
    return signals


def step(member, past, inputs):
    """Appends this step's signals to `past`, and gives them."""
    now = {"input": inputs}
    past.append(now)
    for number, layer in enumerate(member["layers"]):
        total = list(layer["bias"] or [0.0] * layer["size"])
        for connection in member["connections"]:
            for delay, matrix in zip(connection["delays"], connection["matrices"], strict=True):
                if connection["target"] == number and delay < len(past):
                    for i, value in enumerate(past[-1 - delay][connection["source"]]):
                        total = [t + value * w for t, w in zip(total, matrix[i], strict=True)]
        now[number] = [ACTIVATIONS[layer["activation"]](x) for x in total]
    return now


def run_member(document, member, rows, history):
    past, last = [], len(member["layers"]) - 1
    for inputs, outputs in history:
        now = step(member, past, encode(document["inputs"], inputs))
        if "categories" not in document["targets"][0]:
            now[last] = encode(document["targets"], outputs)
    if member["history"] == "zero":
        for signals in past:
            signals.update({n: [0.0] * len(signals[n]) for n in range(last)})
    return [step(member, past, encode(document["inputs"], row))[last] for row in rows]


def softmax(values):
    powers = [math.exp(value - max(values)) for value in values]
    return [power / sum(powers) for power in powers]


def predict(document, rows, history=()):
    """`history` is pairs of an input row and a measured output row."""
    targets, results = document["targets"], []
    is_classifier = "categories" in targets[0]
    combine = getattr(statistics, document["combine"])
    runs = [run_member(document, member, rows, history) for member in document["members"]]
    for outputs in zip(*runs, strict=True):
        outputs = [softmax(x) for x in outputs] if is_classifier else outputs
        row = [combine(values) for values in zip(*outputs, strict=True)]
        if not is_classifier:
            row = [x * t["scale"] + t["offset"] for x, t in zip(row, targets, strict=True)]
        results.append(row)
    return results
