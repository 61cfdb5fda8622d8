from typing import NamedTuple


class Rate(NamedTuple):
    base: int
    per_kilo: int
    max_grams: int | None = None
    free_from: int | None = None


RATES: dict[str, Rate] = {}
