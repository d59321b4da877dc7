"""How long to wait before trying again."""

import random

# A mistaken Retry-After must not silence us for days.
_LONGEST_RETRY_AFTER_SECONDS = 600


class Backoff:
    """Doubles up to a cap, with jitter so that replicas do not return all at once."""

    def __init__(self, first: float = 0.8, longest: float = 30) -> None:
        self._first = first
        self._longest = longest
        self._next = first

    def delay(self, retry_after: float = 0) -> float:
        """A server that names a time knows best, and is no reason to slow down further."""
        if retry_after > 0:
            return min(retry_after, _LONGEST_RETRY_AFTER_SECONDS)
        jittered = self._next * random.uniform(0.5, 1)
        self._next = min(self._next * 2, self._longest)
        return jittered

    def reset(self) -> None:
        self._next = self._first
