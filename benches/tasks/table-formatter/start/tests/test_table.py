import unittest

from cells import width, wrap
from table import render


class Width(unittest.TestCase):
    def test_wide(self):
        self.assertEqual(width("日本"), 4)


class Wrap(unittest.TestCase):
    def test_words(self):
        self.assertEqual(wrap("one two three", 7), ["one two", "three"])

    def test_long_word(self):
        self.assertEqual(wrap("abcdefg", 3), ["abc", "def", "g"])


class Layout(unittest.TestCase):
    def test_right(self):
        self.assertEqual(render([["1"], ["100"]], "r"), ["  1", "100"])

    def test_wrapped_cell(self):
        self.assertEqual(render([["x", "aa bb"]], limit=2), ["x | aa", "  | bb"])


class Plain(unittest.TestCase):
    def test_left(self):
        self.assertEqual(render([["a", "bb"], ["ccc", "d"]]), ["a   | bb", "ccc | d"])
