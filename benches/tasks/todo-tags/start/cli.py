from pathlib import Path

import store
import todo


def run(path: Path, args: list[str]) -> tuple[int, str]:
    items = store.load(path)
    if len(args) == 2 and args[0] == "add":
        todo.add(items, args[1])
        store.save(path, items)
        return 0, ""
    if args == ["list"]:
        return 0, "".join(f"{item['id']} {item['title']}\n" for item in items)
    return 2, "error: unknown command\n"
