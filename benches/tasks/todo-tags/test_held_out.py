import tempfile
import unittest
from pathlib import Path

import cli
import store


class Case(unittest.TestCase):
    def setUp(self):
        self.path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "todo.json"
        self.path.write_text('[{"id": 1, "title": "milk"}]')

    def cli(self, *commands):
        return [cli.run(self.path, command.split()) for command in commands][-1]


class HeldOut(Case):
    def test_unknown_keys_stay(self):
        self.path.write_text('[{"id": 1, "title": "a", "due": 5}]')
        self.cli("tag 1 x")
        self.assertEqual(store.load(self.path), [{"id": 1, "title": "a", "due": 5, "tags": ["x"]}])

    def test_id_follows_the_highest(self):
        self.path.write_text('[{"id": 7, "title": "a"}, {"id": 3, "title": "b"}]')
        self.assertEqual(self.cli("add c", "list"), (0, "7 a\n3 b\n8 c\n"))

    def test_tags_are_merged(self):
        self.assertEqual(self.cli("tag 1 Z b-2", "tag 1 z a A", "list"), (0, "1 milk #a #b-2 #z\n"))

    def test_new_tags_are_stored_sorted(self):
        self.cli("add tea Z a z")
        self.assertEqual(store.load(self.path)[-1].get("tags"), ["a", "z"])

    def test_bad_tag_changes_nothing(self):
        self.assertEqual(
            self.cli("tag 1 a", "tag 1 b 2x", "add t café", "list"), (0, "1 milk #a\n")
        )

    def test_refusals(self):
        for command in ("tag 9 a", "tag one a", "tag 1", "tag 1 a_b", "add", ""):
            code, text = self.cli(command)
            self.assertEqual((code, text[:7]), (2, "error: "))

    def test_filter_needs_every_tag(self):
        self.assertEqual(self.cli("tag 1 a", "add tea a b", "list A b"), (0, "2 tea #a #b\n"))

    def test_filter_leaves_out(self):
        self.assertEqual(self.cli("add tea a-b", "list -A-b"), (0, "1 milk\n"))

    def test_no_match(self):
        self.assertEqual(self.cli("list x"), (0, ""))

    def test_listing_does_not_write(self):
        self.cli("list")
        self.assertEqual(self.path.read_text(), '[{"id": 1, "title": "milk"}]')
