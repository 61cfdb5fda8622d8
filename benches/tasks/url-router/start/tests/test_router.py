import unittest

from patterns import build, match
from router import resolve


class Match(unittest.TestCase):
    def test_plain(self):
        self.assertEqual(match("/u/<name>", "/u/ann"), {"name": "ann"})

    def test_int_and_rest(self):
        self.assertEqual(match("/<n:int>/<p:rest>", "/7/a/b"), {"n": 7, "p": "a/b"})


class Resolve(unittest.TestCase):
    def test_literal_wins(self):
        self.assertEqual(resolve([("GET", "/<a>"), ("GET", "/me")], "GET", "/me"), (200, "/me"))

    def test_wrong_method(self):
        self.assertEqual(resolve([("PUT", "/a")], "GET", "/a"), (405, ["PUT"]))


class Build(unittest.TestCase):
    def test_fills(self):
        self.assertEqual(build("/u/<name>", {"name": "a b"}), "/u/a%20b")

    def test_missing(self):
        self.assertRaises(ValueError, build, "/u/<name>", {})


class Literal(unittest.TestCase):
    def test_known(self):
        self.assertEqual(resolve([("GET", "/a")], "GET", "/a"), (200, "/a"))

    def test_unknown(self):
        self.assertEqual(resolve([("GET", "/a")], "GET", "/b"), (404, None))
