Line = tuple[int, int, int]


def subtotal(lines: list[Line]) -> int:
    return sum(price * count for price, count, _ in lines)


def tax(lines: list[Line]) -> int:
    return sum(round(price * count * rate / 100) for price, count, rate in lines)
