"""Bytes as text."""

import math

import charset_normalizer

from sojourn.errors import fault_report


def as_text(content: bytes, source: str | None = None) -> str:
    """From UTF-8, UTF-16 with a byte-order mark, or Windows-1252."""
    # With a sample of one byte, the first encoding that fits is taken, however little the file looks like prose.
    text = charset_normalizer.from_bytes(
        content,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if text is None or "\0" in str(text):
        raise fault_report(["This is not text in a known encoding. Save it as UTF-8, or correct its name."], 1, source)
    return str(text)
