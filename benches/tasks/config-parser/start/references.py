def expand(values: dict[str, str]) -> dict[str, str]:
    return values
