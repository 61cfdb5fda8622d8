import sqlite3
import unittest

from schema import migrate

NAMES = "SELECT given, family FROM people"
EMAILS = "SELECT person, position, email FROM addresses ORDER BY 1, 2"


def book(target, *people):
    db = sqlite3.connect(":memory:")
    migrate(db, 1)
    db.executemany("INSERT INTO people VALUES (?, ?, ?)", people)
    db.commit()
    migrate(db, target)
    return db


def rows(query, *people):
    return book(3, *people).execute(query).fetchall()


class Names(unittest.TestCase):
    def test_two_words(self):
        self.assertEqual(rows(NAMES, (1, "Ann Lee", None)), [("Ann", "Lee")])

    def test_comma(self):
        self.assertEqual(rows(NAMES, (1, "Lee, Ann", None)), [("Ann", "Lee")])


class Addresses(unittest.TestCase):
    def test_two(self):
        self.assertEqual(rows(EMAILS, (1, "Ann", "a@x;b@x")), [(1, 0, "a@x"), (1, 1, "b@x")])

    def test_bad_entry(self):
        self.assertRaises(ValueError, book, 3, (1, "Ann", "nobody"))


class Safety(unittest.TestCase):
    def test_unknown_version(self):
        self.assertRaises(ValueError, book, 4)


class First(unittest.TestCase):
    def test_columns(self):
        self.assertEqual(book(1).execute("SELECT id, name, emails FROM people").fetchall(), [])
