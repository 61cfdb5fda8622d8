from cells import width


def render(rows: list[list[str]], align: str = "", limit: int = 80) -> list[str]:
    widths = [max(map(width, column)) for column in zip(*rows, strict=False)]
    return [" | ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
