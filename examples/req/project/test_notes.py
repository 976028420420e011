import unittest

from notes import Notes


class NotesTest(unittest.TestCase):
    def test_notes_keep_their_order(self) -> None:
        notes = Notes()
        notes.add("first")
        notes.add("second")
        self.assertEqual(notes.find(""), ["first", "second"])
