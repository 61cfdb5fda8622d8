import unittest

from patterns import build, match
from router import resolve


class HeldOut(unittest.TestCase):
    def test_query_and_empty_segments(self):
        self.assertEqual(match("/u/<a>", "//u/x/?next=/y"), {"a": "x"})

    def test_decodes_after_splitting(self):
        self.assertEqual(match("/u/<a>", "/%75/x%2Fy+%3F"), {"a": "x/y+?"})

    def test_int_is_ascii_digits(self):
        found = [match("/<n:int>", path) for path in ("/007", "/-1", "/\u0663", "/1/2")]
        self.assertEqual(found, [{"n": 7}, None, None, None])

    def test_rest_needs_a_segment(self):
        self.assertEqual(
            [match("/f/<p:rest>", p) for p in ("/f/", "/f/a//b")], [None, {"p": "a/b"}]
        )

    def test_first_difference_decides(self):
        routes = [("GET", "/<a>/b/c"), ("GET", "/<n:int>/<p:rest>"), ("PUT", "/1/b/c")]
        self.assertEqual(resolve(routes, "GET", "/1/b/c"), (200, "/<n:int>/<p:rest>"))

    def test_tie(self):
        routes = [("GET", "/<p:rest>"), ("GET", "/<z>"), ("GET", "/<a>")]
        self.assertEqual(resolve(routes, "GET", "/x"), (200, "/<z>"))

    def test_head(self):
        routes = [("GET", "/1"), ("GET", "/a"), ("HEAD", "/<n:int>")]
        self.assertEqual([resolve(routes, "HEAD", p)[1] for p in ("/1", "/a")], ["/<n:int>", "/a"])

    def test_allowed_methods(self):
        routes = [("PUT", "/a"), ("GET", "/a"), ("GET", "/<x>"), ("POST", "/b")]
        self.assertEqual(resolve(routes, "POST", "/a"), (405, ["GET", "HEAD", "PUT"]))

    def test_build_slashes(self):
        self.assertEqual(build("/<a>/<p:rest>", {"a": "x/y", "p": "é/z"}), "/x%2Fy/%C3%A9/z")

    def test_build_query(self):
        self.assertEqual(build("/<n:int>", {"z": "a b/", "n": 0, "k&": 1}), "/0?k%26=1&z=a%20b%2F")

    def test_build_refuses(self):
        for pattern, value in (("/<a>", ""), ("/<a:int>", -1), ("/<a:int>", "x")):
            self.assertRaises(ValueError, build, pattern, {"a": value})

    def test_root_and_letter_case(self):
        self.assertEqual([match("/", "/"), match("/a", "/A")], [{}, None])
