from typing import Any


def add(items: list[dict[str, Any]], title: str) -> None:
    items.append({"id": len(items) + 1, "title": title})
