from patterns import match


def resolve(routes: list[tuple[str, str]], method: str, path: str) -> tuple[int, object]:
    for route_method, pattern in routes:
        if route_method == method and match(pattern, path) is not None:
            return 200, pattern
    return 404, None
