"""Cluster text that is bound for a terminal."""


def printable(text: str) -> str:
    """Spells out control characters, so that text can neither steer a terminal nor forge a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
