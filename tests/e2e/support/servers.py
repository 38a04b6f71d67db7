"""Finds the servers of `./dev services up`."""

import functools
import os
import shlex
import shutil
import subprocess
import uuid

import pytest

from .engine import ROOT


def server_setting(name):
    """The value of a variable of `./dev services env`. Without it the test fails in CI, and is skipped elsewhere."""
    if value := os.environ.get(name):
        return value
    return _do_without(f"{name} is not set: its server is not up")


def find_program(name):
    """The path of a program that `./dev test` provides. Without it the test fails in CI, and is skipped elsewhere."""
    return shutil.which(name) or _do_without(f"{name} is not on the PATH")


def _do_without(message):
    if os.environ.get("CI") == "true":
        pytest.fail(message, pytrace=False)
    pytest.skip(message)


def has_real_mysql():
    """False where MariaDB stands in for MySQL, which takes micromamba to install."""
    return "MARIADB_URL" in os.environ or shutil.which("micromamba") is not None


def unique_name(prefix):
    """A name for a topic, group or table that no other test run uses."""
    return f"{prefix}_{uuid.uuid4().hex[:12]}"


@functools.cache
def started_server(server):
    """Has `./dev services` start the server unless it is up, and returns the variables of all servers."""
    started = subprocess.run([ROOT / "dev", "services", "up", server], capture_output=True, text=True, check=False)
    assert started.returncode == 0, f"{server} did not start:\n{started.stderr}"
    exports = subprocess.run([ROOT / "dev", "services", "env"], capture_output=True, text=True, check=True).stdout
    return dict(shlex.split(line)[1].split("=", 1) for line in exports.splitlines())
