"""The names that a file's columns go by."""

import unicodedata
from collections import Counter

from netfit_reading.task import Task


def tidy_name(name: str) -> str:
    name = name.encode(errors="replace").decode().replace("\ufeff", "")
    return " ".join(unicodedata.normalize("NFC", name).split())


def unique_names(given: list[str], task: Task) -> list[str]:
    if not any(given):
        return [task.default_name(position, len(given)) for position in range(len(given))]
    taken = set(given)
    seen: Counter[str] = Counter()
    names = []
    for position, original in enumerate(given):
        name = base = original or f"column_{position + 1}"
        seen[base] += 1
        if seen[base] > 1 or (not original and name in taken):
            while (name := f"{base}_{seen[base]}") in taken:
                seen[base] += 1
            task.notes.append(f"Named column {position + 1} {name!r}, since {base!r} is taken.")
        taken.add(name)
        names.append(name)
    return names
