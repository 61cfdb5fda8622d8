def match(pattern: str, path: str) -> dict[str, str | int] | None:
    return {} if pattern == path else None


def build(pattern: str, values: dict[str, str | int]) -> str:
    return pattern
