"""The log, when its reader is slow or gone."""

import logging
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest import mock

import pytest

from kube_resize_exporter import logs

LINES = 300  # Of a kilobyte each, so that they overflow a pipe.


@pytest.fixture(autouse=True)
def _small_backlog(monkeypatch):
    monkeypatch.setattr(logs, "_BACKLOG_BYTES", 10_000)
    monkeypatch.setattr(logs, "_FLUSH_SECONDS", 30)


@contextmanager
def logging_to(descriptor, **options):
    with (
        os.fdopen(descriptor, "w") as stream,
        mock.patch.object(sys, "stderr", stream),
        mock.patch.object(logging.root, "handlers", []),
    ):
        logs.set_up("warning", "text", **options)
        yield
    logging.captureWarnings(False)
    logging.getLogger("kube_resize_exporter").setLevel(logging.NOTSET)


def write_lines():
    for number in range(LINES):
        logs.log.warning("x" * 1000, extra={"number": number})


def numbers_in(descriptor):
    with os.fdopen(descriptor) as stream:
        return [int(re.fullmatch(r"time=\S+ \S+ msg=x+ number=(\d+)\n", n)[1]) for n in stream]


def test_a_server_drops_and_counts_what_nobody_reads_and_the_rest_is_whole():
    read, write = os.pipe()
    with ThreadPoolExecutor() as pool, logging_to(write, lossy=True):
        write_lines()
        dropped = logs.dropped_lines()
        reading = pool.submit(numbers_in, read)
        logs.flush()
        logs.log.warning("x", extra={"number": LINES})
        logs.flush()
    numbers = reading.result()
    assert dropped > 0
    assert (len(numbers) + dropped, numbers[-1]) == (LINES + 1, LINES)
    assert numbers == sorted(numbers)


def test_lines_for_a_reader_that_left_are_counted():
    read, write = os.pipe()
    os.close(read)
    with logging_to(write, lossy=True):
        write_lines()
        logs.flush()
        assert logs.dropped_lines() == LINES


def test_a_terminal_command_loses_no_line():
    read, write = os.pipe()
    with ThreadPoolExecutor() as pool, logging_to(write):
        reading = pool.submit(numbers_in, read)
        write_lines()
    assert reading.result() == list(range(LINES))
