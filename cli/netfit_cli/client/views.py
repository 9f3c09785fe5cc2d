"""How a dataset, a job and a model look, in a list and alone."""

from collections.abc import Callable, Sequence

from netfit.display import leaderboard_grid
from netfit.documents import Document
from netfit.progress import describe
from netfit_cli.client import following
from netfit_cli.client.display import (
    cell,
    local_time,
    print_columns,
    print_json,
    print_line,
    print_results,
    print_table,
)

_LIST_COLUMNS = {
    "datasets": {"Id": "id", "Name": "name", "Rows": "rows", "Columns": "column_count"},
    "jobs": {"Id": "id", "Name": "name", "Status": "status", "Model": "model"},
    "models": {
        "Id": "id",
        "Name": "name",
        "Version": "version",
        "Aliases": "aliases",
        "Targets": "targets",
    },
}


def print_list(kind: str, items: Sequence[Document]) -> None:
    columns = _LIST_COLUMNS[kind]
    print_table(
        [*columns, "Created"],
        ([*map(item.get, columns.values()), local_time(item["created_at"])] for item in items),
    )


def show(kind: str, document: Document, *, as_json: bool) -> None:
    views: dict[str, Callable[[Document], None]] = {
        "dataset": _dataset,
        "job": _job,
        "model": _model,
    }
    (print_json if as_json else views[kind])(document)


def _dataset(dataset: Document) -> None:
    _print_facts(Dataset=dataset["id"], Name=dataset["name"], Rows=dataset["rows"])
    print()
    print_columns(dataset)


def _job(job: Document) -> None:
    _print_facts(
        Job=job["id"],
        Status=job["status"],
        Progress=None if job["ended_at"] else describe(job),
        Error=job["error"],
        Inputs=job["request"]["inputs"],
        Targets=job["request"]["targets"],
    )
    if job["leaderboard"]:
        print()
        print_table(*leaderboard_grid(job["leaderboard"]))
    if job["model"]:
        print()
        following.report(job, as_json=False)


def _model(model: Document) -> None:
    network = (model["network"] or {}).items()
    _print_facts(
        Model=model["id"],
        Version=model["version"] and f"{model['name']}:{model['version']}",
        Aliases=model["aliases"],
        Inputs=[column["name"] for column in model["inputs"]],
        Targets=[column["name"] for column in model["targets"]],
        Network="; ".join(f"{field} {cell(value)}" for field, value in network),
        Members=len(model["members"]),
        Weights=model["weights"],
        History=model["dynamic"] and f"at least {model['min_history']} rows",
        Choice=model["choice"],
        Created=local_time(model["created_at"]),
    )
    print_results(model)


def _print_facts(**facts: object) -> None:
    for title, value in facts.items():
        if value:
            print_line(f"{title:<9} {cell(value)}")
