"""Cluster text that is bound for a terminal."""

import json

import msgspec


def printable(text: str) -> str:
    """Spells out control characters, so that text can neither steer a terminal nor forge a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def print_json(document: object) -> None:
    """In ASCII only, so that no escape code reaches a terminal."""
    print(json.dumps(msgspec.to_builtins(document), indent=2))
