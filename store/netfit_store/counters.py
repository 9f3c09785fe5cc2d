"""Sums to which every API process adds, so that any of them can report the whole."""

from collections.abc import Mapping

from netfit_store.database import Database


class Counters:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, amounts: Mapping[str, float]) -> None:
        self._database.write("add_to_counters", amounts=dict(amounts))

    def read(self) -> dict[str, float]:
        return {name: float(total) for name, total in self._database.read("read_counters").items()}
