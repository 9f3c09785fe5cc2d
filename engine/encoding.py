"""How a model's columns map to the network's inputs and outputs."""

from pydantic import PositiveFloat

from engine.schema import Schema


class NumberCoding(Schema):
    """One signal: (value − offset) / scale."""

    name: str
    offset: float
    scale: PositiveFloat
    min: float | None = None
    """The range seen in training, where it is known."""
    max: float | None = None

    @property
    def width(self) -> int:
        return 1


class CategoryCoding(Schema):
    """One signal for each category: 1 for the row's own and 0 for the rest."""

    name: str
    categories: list[str] | list[float]

    @property
    def width(self) -> int:
        return len(self.categories)


Coding = NumberCoding | CategoryCoding
