"""The installed command, when its standard output or error is full, closed or unread."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.apiserver import write_kubeconfig
from tests.support.exporter import BIN, isolated_env
from tests.support.paths import RECORDINGS
from tests.support.process import eventually, fetch, free_port

RECORDING = RECORDINGS / "v1.34/deferred-complete.jsonl"
STUCK = b"".join(RECORDING.read_bytes().partition(b"Deferred")[:2])
STUCK = b"".join(RECORDING.read_bytes().splitlines(keepends=True)[: STUCK.count(b"\n") + 1])
COMMANDS = {
    "status": "status -f - --fail-after 0s",
    "status on a screen": "status -f -",
    "json": "status -f - -o json",
    "replay": "replay -",
    "help": "--help",
    "version": "--version",
}


def run(name, redirection="", **streams):
    command = ["sh", "-c", f'"$0" {COMMANDS[name]} {redirection}', BIN / "resize-exporter"]
    env = isolated_env(**{"COLUMNS": 80} if "screen" in name else {})
    done = subprocess.run(
        command, input=STUCK, stderr=subprocess.PIPE, env=env, timeout=60, **streams
    )
    return done.returncode, done.stderr.decode()


@pytest.mark.parametrize("name", COMMANDS)
def test_a_reader_that_left_gets_silence(name):
    read, write = os.pipe()
    os.close(read)
    with os.fdopen(write) as pipe:
        assert run(name, stdout=pipe) == (141, "")


@pytest.mark.parametrize("name", COMMANDS)
def test_a_full_disk_is_one_line(name):
    line = "resize-exporter: cannot write to standard output: No space left on device\n"
    assert run(name, ">/dev/full") == (2, line)


def test_a_closed_output_is_one_line():
    line = "resize-exporter: cannot write to standard output: Bad file descriptor\n"
    assert run("status", ">&-") == (2, line)


@pytest.mark.parametrize("redirection", [">/dev/full 2>&1", ">&- 2>&-"])
def test_the_status_survives_when_that_line_cannot_be_written(redirection):
    assert run("status", redirection) == (2, "")


@pytest.mark.parametrize("command", ["serve", "node-agent"])
def test_an_unread_log_stops_neither_the_probes_nor_sigterm(tmp_path, command):
    read, write = os.pipe()
    os.set_blocking(write, False)
    with suppress(BlockingIOError):
        while True:
            os.write(write, bytes(4096))
    os.set_blocking(write, True)
    address, absent = f"127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
    flags = {
        "serve": ["--kubeconfig", write_kubeconfig(tmp_path / "config", absent, {})],
        "node-agent": ["--node", "node-1", "--socket", tmp_path / "absent.sock"],
    }
    arguments = [BIN / "resize-exporter", command, *flags[command], "--listen", address]
    server = subprocess.Popen(arguments, stderr=write, env=isolated_env())
    try:
        eventually(lambda: fetch(f"http://{address}/healthz").status == 200)
        server.terminate()
        assert server.wait(30) == 0
    finally:
        server.kill()
        os.close(read)
        os.close(write)


def test_rules_that_cannot_be_written_are_one_line():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [BIN / "resize-alerts"], stdout=full, stderr=subprocess.PIPE, env=isolated_env()
        )
    problem = b"resize-alerts: cannot write to standard output: No space left on device\n"
    assert (done.returncode, done.stderr) == (2, problem)


def test_rules_with_nowhere_to_go_are_no_success():
    command = ["sh", "-c", '"$0" >&-', BIN / "resize-alerts"]
    done = subprocess.run(command, capture_output=True, env=isolated_env())
    problem = b"resize-alerts: cannot write to standard output: it is closed\n"
    assert (done.returncode, done.stderr) == (2, problem)
