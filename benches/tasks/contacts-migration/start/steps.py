from sqlite3 import Connection


def create(db: Connection) -> None:
    db.execute("CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT NOT NULL, emails TEXT)")


STEPS = [create]
