"""Finds the real programs that the tests run: on PATH, or fetched into a cache without root."""

import asyncio
import fcntl
import functools
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kube-resize-exporter"

KUBERNETES = {"1.34": "1.34.3", "1.32": "1.32.3"}
CONDA_PACKAGES = {
    "etcd": "etcd=3.4.16",
    "helm": "kubernetes-helm=4.2.0",
    "kubectl": "kubernetes-client=1.34.3",
    "node": "nodejs>=20",
    "npm": "nodejs>=20",
}
# The program's name in Debian, and the packages that may hold it.
DEBIAN_PACKAGES = {
    "prometheus": ("prometheus", ["prometheus"]),
    "promtool": ("promtool", ["prometheus", "promtool"]),  # A package of its own from Debian 13.
    "alertmanager": ("prometheus-alertmanager", ["prometheus-alertmanager"]),
    "amtool": ("amtool", ["prometheus-alertmanager"]),
}


class Unavailable(Exception):
    pass


def require(name, kubernetes="1.34"):
    """The program's path. Without it the test skips, or fails under CI=true."""
    try:
        return find(name, kubernetes)
    except Unavailable as error:
        unavailable(str(error))


def unavailable(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


@functools.cache
def find(name, kubernetes="1.34"):
    on_path = shutil.which(name)
    if name == "kube-apiserver":
        if on_path and f"v{kubernetes}." in _run(on_path, "--version"):
            return Path(on_path)
        package = f"kubernetes-server={KUBERNETES[kubernetes]}"
        return _cached(package, f"bin/{name}", _install_from_conda_forge)
    if on_path:
        return Path(on_path)
    if name in CONDA_PACKAGES:
        return _cached(CONDA_PACKAGES[name], f"bin/{name}", _install_from_conda_forge)
    if name in DEBIAN_PACKAGES:
        program, packages = DEBIAN_PACKAGES[name]
        for package in packages:
            path = _cached(package, f"usr/bin/{program}", _unpack_from_debian)
            if path.exists():
                return path
    raise Unavailable(f"{name} is not on PATH")


def _cached(package, program, install):
    prefix = CACHE / package.replace(">", "").replace("=", "-")
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / ".complete").exists():
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                install(package, prefix)
            except Exception as error:
                raise Unavailable(f"could not fetch {package}: {error}") from error
            (prefix / ".complete").touch()
    return prefix / program


def _install_from_conda_forge(package, prefix):
    import rattler

    async def install():
        system = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [package], virtual_packages=system)
        await rattler.install(records, prefix, CACHE / "packages", show_progress=False)

    # In a thread, because the test that asks may already be inside an event loop.
    with ThreadPoolExecutor(1) as pool:
        pool.submit(asyncio.run, install()).result()


def _unpack_from_debian(package, prefix):
    # Package lists of our own: the system's may be empty, and only root can update them.
    state = CACHE / "apt"
    (state / "lists/partial").mkdir(parents=True, exist_ok=True)
    apt = ["apt-get", "-qq", "-o", f"Dir::State::Lists={state}/lists", "-o", f"Dir::Cache={state}"]
    subprocess.run([*apt, "update"], capture_output=True)  # One bad source need not matter.
    with tempfile.TemporaryDirectory() as downloads:
        _run(*apt, "download", package, cwd=downloads)
        _run("dpkg", "-x", *Path(downloads).glob("*.deb"), prefix)


def _run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise Unavailable(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout
