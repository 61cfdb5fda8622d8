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


class Storage(Case):
    def test_old_item(self):
        self.assertEqual(store.load(self.path), [{"id": 1, "title": "milk", "tags": []}])


class Tags(Case):
    def test_tag(self):
        self.assertEqual(self.cli("tag 1 shop"), (0, ""))

    def test_add_with_tag(self):
        self.assertEqual(self.cli("add tea shop"), (0, ""))


class Listing(Case):
    def test_shows_tags(self):
        self.assertEqual(self.cli("tag 1 shop", "list"), (0, "1 milk #shop\n"))

    def test_filter(self):
        self.assertEqual(self.cli("add tea shop", "list shop"), (0, "2 tea #shop\n"))


class Plain(Case):
    def test_add(self):
        self.assertEqual(self.cli("add tea", "list"), (0, "1 milk\n2 tea\n"))
