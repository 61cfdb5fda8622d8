import unittest

from cells import width, wrap
from table import render


class HeldOut(unittest.TestCase):
    def test_width_of_marks_and_full_width(self):
        self.assertEqual([width(t) for t in ("e\u0301", "\uff21", "か\u3099", "")], [1, 2, 2, 0])

    def test_line_breaks(self):
        self.assertEqual(wrap(" a \t b\n \nc\n", 9), ["a b", "", "c", ""])

    def test_long_word_starts_a_line(self):
        self.assertEqual(wrap("a bcdefg h", 4), ["a", "bcde", "fg h"])

    def test_hyphen_is_no_break(self):
        self.assertEqual(wrap("a b-cd", 4), ["a", "b-cd"])

    def test_wide_pieces(self):
        self.assertEqual(wrap("日本語x", 3), ["日", "本", "語x"])

    def test_mark_stays(self):
        self.assertEqual(wrap("ae\u0301b", 2), ["ae\u0301", "b"])

    def test_small_limit(self):
        self.assertRaises(ValueError, wrap, "", 1)

    def test_centre(self):
        self.assertEqual(render([["ab", "x"], ["abcde", "y"]], "c"), [" ab   | x", "abcde | y"])

    def test_wide_padding(self):
        self.assertEqual(render([["日"], ["abc"]], "rl"), [" 日", "abc"])

    def test_short_rows(self):
        rows = [["a"], ["b", "c"]]
        self.assertEqual((render(rows), rows[0]), (["a |", "b | c"], ["a"]))

    def test_column_shrinks_to_its_lines(self):
        self.assertEqual(render([["aaa bb", "x"]], "r", 5), ["aaa | x", " bb |"])

    def test_bad_letter(self):
        self.assertRaises(ValueError, render, [["a"]], "lx")

    def test_no_rows(self):
        self.assertEqual(render([]), [])
