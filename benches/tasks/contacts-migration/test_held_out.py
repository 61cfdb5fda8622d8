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


class HeldOut(unittest.TestCase):
    def test_many_words(self):
        self.assertEqual(rows(NAMES, (1, " Ann \t May  Lee ", None)), [("Ann May", "Lee")])

    def test_single_word(self):
        self.assertEqual(rows(NAMES, (1, "Ann", None), (2, "Lee,", "")), [("Ann", ""), ("", "Lee")])

    def test_first_comma(self):
        self.assertEqual(rows(NAMES, (1, "de  Wit ,Jo, Jr", None)), [("Jo, Jr", "de Wit")])

    def test_blank_name(self):
        self.assertRaises(ValueError, book, 2, (1, " \t", None))

    def test_old_columns_are_gone(self):
        columns = rows("SELECT name FROM pragma_table_info('people') ORDER BY 1")
        self.assertEqual(columns, [("family",), ("given",), ("id",)])

    def test_entries_are_cleaned(self):
        self.assertEqual(rows(EMAILS, (7, "A", "; Z@x ,z@X;a@x")), [(7, 0, "z@x"), (7, 1, "a@x")])

    def test_shared_address(self):
        self.assertEqual(len(rows(EMAILS, (1, "A", "a@x"), (2, "B", "a@x"), (3, "C", None))), 2)

    def test_failure_undoes_every_step(self):
        db = book(1, (1, "Ann Lee", "a@x"), (2, "Bo", "b@@x"))
        before = list(db.iterdump())
        self.assertRaises(ValueError, migrate, db, 3)
        self.assertEqual((list(db.iterdump()), db.in_transaction), (before, False))
        self.assertEqual(db.execute("PRAGMA user_version").fetchone(), (1,))

    def test_step_by_step(self):
        db = book(2, (1, "Ann", "a@x"))
        for _ in range(2):
            migrate(db, 3)
            db.rollback()
        self.assertEqual(db.execute(EMAILS).fetchall(), [(1, 0, "a@x")])

    def test_no_way_back(self):
        self.assertRaises(ValueError, migrate, book(3), 2)

    def test_ids_stay(self):
        self.assertEqual(rows("SELECT id FROM people", (9, "Ann", None)), [(9,)])
