"""Text from outside: files as any platform saves them, and cluster text bound for a terminal."""

import codecs
import io
from typing import IO

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # Ahead of UTF-16, whose mark it starts with.
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def as_text(stream: io.BufferedReader) -> IO[str]:
    """Decodes UTF-8 with or without a byte order mark, and the UTF-16 that PowerShell writes."""
    return io.TextIOWrapper(stream, encoding=_encoding(stream.peek(4)[:4]))


def _encoding(start: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if start.startswith(mark):
            return encoding
    # JSON and YAML start with ASCII, so the zero bytes give UTF-16 away even without a mark.
    if start[1::2] == b"\0\0":
        return "utf-16-le"
    if start[0::2] == b"\0\0":
        return "utf-16-be"
    return "utf-8-sig"


def printable(text: str) -> str:
    """Spells out control characters, so that text can neither steer a terminal nor forge a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
