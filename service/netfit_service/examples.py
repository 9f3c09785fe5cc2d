"""The examples of /docs. Run in the page's order, each one works."""

from typing import Any

Examples = dict[str, dict[str, Any]]

_LINE = [{"x": x, "y": 2 * x + 1} for x in (0.5, 1.0, 2.0, 3.5, 4.0, 6.0)]
_INPUTS = [0, 1, 1, 0, 0, 1, 0, 1, 1, 1, 0, 0]
_LAG = [
    {"u": u, "y": sum(past / 2 ** (step - then) for then, past in enumerate(_INPUTS[:step]))}
    for step, u in enumerate(_INPUTS)
]

TABLE = "x,y\n" + "".join(f"{row['x']},{row['y']}\n" for row in _LINE)

PYRENN_FILE = "nn\n1,1\ndIn\n0\ndIntern\n,\ndOut\n,\nnormP\n1.0\nnormY\n1.0\nw\n2.0\n1.0\n"

JOBS: Examples = {
    "line": {
        "summary": "Fit a line to records, as the model `line`",
        "value": {
            "name": "line",
            "data": {"rows": _LINE},
            "targets": ["y"],
            "network": {"type": "mlp", "hidden": []},
        },
    },
    "xor": {
        "summary": "XOR from input and output pairs",
        "value": {
            "data": {"pairs": [[[0, 0], [0]], [[0, 1], [1]], [[1, 0], [1]], [[1, 1], [0]]]},
            "network": {"type": "mlp", "hidden": [2]},
        },
    },
    "lag": {
        "summary": "A first-order lag, from time steps",
        "value": {
            "name": "lag",
            "data": {"rows": _LAG},
            "targets": ["y"],
            "network": {"type": "narx", "hidden": [], "input_delays": [1], "output_delays": [1]},
        },
    },
}

PREDICTIONS: Examples = {
    "rows": {"summary": "Rows in the model's column order", "value": {"inputs": [[1.5], [3.0]]}},
    "records": {"summary": "Records by column name", "value": {"inputs": [{"x": 1.5}]}},
}

RESPONSES: Examples = {"usual": {"summary": "Along the first input", "value": {}}}

OPTIMA: Examples = {
    "setpoint": {"summary": "The x at which the line is 7", "value": {"setpoints": {"y": 7}}},
    "limit": {
        "summary": "The most, up to a limit",
        "value": {"maximize": "y", "limits": {"y": [None, 10]}},
    },
}

PLANS: Examples = {
    "lag": {
        "summary": "Bring the lag to 1.5",
        "value": {
            "setpoints": {"y": 1.5},
            "horizon": 10,
            "history": {"inputs": _LAG, "outputs": _LAG},
        },
    }
}

LINEAR_MODELS: Examples = {"at": {"summary": "At one input", "value": {"at": {"x": 2}}}}

ALIASES: Examples = {"promote": {"summary": "Point at version 1", "value": {"version": 1}}}

INFERENCES: Examples = {
    "tensor": {
        "summary": "Two rows",
        "value": {
            "inputs": [{"name": "inputs", "datatype": "FP64", "shape": [2, 1], "data": [1.5, 3.0]}]
        },
    }
}
