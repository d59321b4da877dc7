"""CPU and memory of a process, from Linux's /proc, and the yardstick to hold them against."""

import json
import os
import re
import statistics
import threading
import time
from pathlib import Path


def cpu_seconds(pid="self"):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def mebibytes(field, pid="self"):
    """`VmRSS` is the resident size now, and `VmHWM` its peak."""
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


class Yardstick:
    """Times json.loads all through a block, because a shared machine's speed drifts."""

    def __init__(self, data, repeats=1):
        self._data = data
        self._repeats = repeats
        self._samples = []
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._sample)

    def _sample(self):
        while not self._done.is_set():
            start = time.thread_time()
            for _ in range(self._repeats):
                json.loads(self._data)
            self._samples.append((time.thread_time() - start) / self._repeats)
            self._done.wait(0.3)

    @property
    def seconds(self):
        return statistics.median(self._samples)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()
