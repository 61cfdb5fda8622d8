import unittest

from config import load


class Syntax(unittest.TestCase):
    def test_section(self):
        self.assertEqual(load("[db]\nhost = x"), {"db.host": "x"})

    def test_comment_and_quotes(self):
        self.assertEqual(load('a = 1 # one\nb = " 2"'), {"a": "1", "b": " 2"})


class References(unittest.TestCase):
    def test_reference(self):
        self.assertEqual(load("a = 1\nb = ${a}0")["b"], "10")

    def test_unknown(self):
        self.assertRaises(ValueError, load, "a = ${b}")


class Layers(unittest.TestCase):
    def test_append(self):
        self.assertEqual(load("a = 1", "a += 2"), {"a": "1,2"})


class Plain(unittest.TestCase):
    def test_pairs(self):
        self.assertEqual(load("a = 1\n\nb=2\na = 3"), {"a": "3", "b": "2"})
