import json
from pathlib import Path
from typing import Any


def load(path: Path) -> list[dict[str, Any]]:
    return list(json.loads(path.read_text())) if path.exists() else []


def save(path: Path, items: list[dict[str, Any]]) -> None:
    path.write_text(json.dumps(items))
