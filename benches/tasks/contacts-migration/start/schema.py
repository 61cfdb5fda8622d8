from sqlite3 import Connection

from steps import STEPS


def migrate(db: Connection, target: int) -> None:
    current = db.execute("PRAGMA user_version").fetchone()[0]
    for step in STEPS[current:target]:
        step(db)
    db.execute(f"PRAGMA user_version = {target}")
