"""A snapshot in words, for the terminal, the status page and the JSON alike."""
