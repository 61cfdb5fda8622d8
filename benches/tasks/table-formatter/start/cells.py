def width(text: str) -> int:
    return len(text)


def wrap(text: str, limit: int) -> list[str]:
    return [text]
