import unittest

from config import load


class HeldOut(unittest.TestCase):
    def test_comment_needs_space(self):
        self.assertEqual(load("# x = 1\na = p#q\t# note\nb = # none"), {"a": "p#q", "b": ""})

    def test_hash_in_quotes(self):
        self.assertEqual(load('a = "x # y" # say "z"'), {"a": "x # y"})

    def test_section_with_comment(self):
        self.assertEqual(load(" [ db ] # main\na = 1"), {"db.a": "1"})

    def test_errors_name_the_line(self):
        for line in ("oops", "= 1", "[]", 'a = "x', 'a = "x" y'):
            self.assertRaisesRegex(ValueError, "^line 3:", load, "z = 1", "# c\n\n" + line)

    def test_forward_and_repeated(self):
        self.assertEqual(load('a = "${s.b} ${s.b}"\n[s]\nb = ${s.c}\nc = 1')["a"], "1 1")

    def test_defaults(self):
        self.assertEqual(load("e =\na = ${e:-x}${n:-y}${n:-}")["a"], "y")

    def test_dollars(self):
        self.assertEqual(load("a = $${x} $5\nb = ${a}"), {"a": "${x} $5", "b": "${x} $5"})

    def test_cycle(self):
        self.assertRaises(ValueError, load, "a = ${b}\nb = ${a:-x}")

    def test_section_ends_with_its_layer(self):
        self.assertEqual(load("[s]\na = 1", "a = 2"), {"s.a": "1", "a": "2"})

    def test_append(self):
        self.assertEqual(load("[s]\na += 1", "[s]\na+=2\na += 3"), {"s.a": "1,2,3"})

    def test_expands_last(self):
        self.assertEqual(load("a = 1\nb = ${a}\nc = ${gone}", "a = 2\nc = 3")["b"], "2")

    def test_first_equals_sign(self):
        self.assertEqual(load("a = x+=y"), {"a": "x+=y"})
