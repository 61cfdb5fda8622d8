def quote(carrier: str, grams: int, order: int = 0) -> int:
    if grams <= 0:
        raise ValueError("no weight")
    if carrier.lower() == "post":
        if grams > 20000:
            raise ValueError("too heavy")
        return 0 if order >= 5000 else 400 + (grams - 1) // 1000 * 150
    if carrier.lower() == "bike":
        if order > 9000 and grams <= 5000:
            return 0
        if grams < 5001:
            return 700
        raise ValueError("too heavy")
    if carrier.lower() == "freight":
        return 1500 + -(-grams // 1000) * 40
    raise KeyError(carrier)


def cheapest(grams: int, order: int = 0) -> str | None:
    names = ["post"] * (grams <= 20000) + ["bike"] * (grams <= 5000) + ["freight"]
    return min(names, key=lambda name: quote(name, grams, order)) if grams > 0 else None
