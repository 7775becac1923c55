"""Users' text on its way to a terminal."""

import random
import unicodedata

import pytest

from pycron_cli.model.text import printable, printable_bytes

OVERRIDES = {"LRE", "RLE", "PDF", "LRO", "RLO", "LRI", "RLI", "FSI", "PDI"}


def is_obeyed(character):
    is_control = unicodedata.category(character) in ("Cc", "Cs") and character not in "\t\n"
    return is_control or unicodedata.bidirectional(character) in OVERRIDES


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("é\t宽 ✓ £5\n".encode(), "é\t宽 ✓ £5\n"),
        (b"\x1b[1;31mred\x1b[0m\r\n", "red\n"),
        (b"a\x1b]0;title\x07b\x1b]8;;link\x1b\\c\x1b(Bd\x1b", "abcd"),
        (b"\xc2\x00\x9b", "\ufffd\ufffd"),  # dropping the NUL must not join a C1 control
        (b"".join(b"\x1b[38;5;%dmx" % code for code in range(20)), "x" * 20),
        (b"caf\xe9", "caf\ufffd"),
    ],
)
def test_output_keeps_its_words_and_loses_its_commands(written, shown):
    assert printable_bytes(written).decode() == shown


def test_exactly_the_characters_that_a_terminal_obeys_are_removed():
    characters = list(map(chr, range(0x10000)))
    assert [each for each in characters if printable(each) != each] == list(
        filter(is_obeyed, characters)
    )


def test_no_removal_assembles_a_new_control():
    rng, pieces = random.Random(4), b"\x1b[]0m\x07\\\n\x00\xc2\x9b\xe2\x80\x81\xae\xa6"
    for _ in range(20_000):
        written = bytes(rng.choices(pieces, k=rng.randrange(12)))
        assert not any(map(is_obeyed, printable_bytes(written).decode())), written
