"""Time for a process that may be stopped or starved, under a wall clock that may step."""

import asyncio
import math
import sys
import time
from collections.abc import Callable
from typing import NoReturn

PROMPT_SECONDS = 1  # News that waited longer than this for us is late.
DRAIN_SECONDS = 0.5  # To read what piled up meanwhile.

_TICK_SECONDS = 0.25
_SMALLEST_STEP_SECONDS = 0.1


def steady() -> float:
    """Never steps. On Linux it also runs while the machine is suspended."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.monotonic()


class Clock:
    def __init__(self) -> None:
        self._ticked = steady()
        self._woke = -math.inf
        self.offset = time.time() - steady()  # Added to a steady time, it gives the wall clock's.

    def stalled(self, now: float) -> bool:
        """Whether the process has only just got to run again, at this steady time."""
        return now > self._ticked + PROMPT_SECONDS or now < self._woke + DRAIN_SECONDS

    async def run(self, on_step: Callable[[float], None]) -> NoReturn:
        """`offset` changes only along with a call of `on_step`, so times stay comparable."""
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            now = steady()
            step = time.time() - now - self.offset
            # A pause between the two readings would pass for a step.
            if abs(step) > _SMALLEST_STEP_SECONDS > 10 * (steady() - now):
                self.offset += step
                on_step(step)
            if now > self._ticked + PROMPT_SECONDS:
                self._woke = now
            self._ticked = now
