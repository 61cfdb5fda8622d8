def split(cents: int, weights: list[int]) -> list[int]:
    return [cents * weight // sum(weights) for weight in weights]
