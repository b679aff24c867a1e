"""A pytest plugin for the outside programs that `.ci/install-programs` installs."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "collmbo/programs/bin"


def program(name):
    """The path of an installed program. Skips the test on a machine that lacks it."""
    path = FOLDER / name
    if not path.exists():
        pytest.skip(f"{name} is not installed. Run .ci/install-programs.")
    return path


# Below the ports that the system hands out, and a block for each process, so that a free one stays free.
# Above Ollama's 11434, to which no test may connect.
_FIRST_PORT = 12_000 + os.getpid() % 100 * 200
_PORTS = itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + 200))


def free_port():
    for port in itertools.islice(_PORTS, 200):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError(f"The 200 ports from {_FIRST_PORT} are all in use.")


class Postgres:
    """A real PostgreSQL on loopback, with its data in a temporary folder."""

    user = "collmbo"
    password = "only-for-tests"

    def __init__(self, tls=False):
        self.bin = program("initdb").resolve().parent
        self.port = free_port()
        # PostgreSQL refuses to run as root, and nobody else may enter pytest's own folders.
        self._account = "nobody" if os.geteuid() == 0 else None
        self._folder = Path(tempfile.mkdtemp(prefix="collmbo-postgres-"))
        if self._account:
            shutil.chown(self._folder, self._account)
        (self._folder / "password").write_text(self.password)
        self._run(
            "initdb",
            "--no-sync",
            "--no-locale",
            "-EUTF8",
            "-Apassword",
            f"-U{self.user}",
            "--pwfile=password",
        )
        self._tls = tls
        self.certificate = self._folder / "data/server.crt"
        if tls:
            certificate = "req -x509 -noenc -subj /CN=localhost -keyout data/server.key -out data/server.crt"
            self._run(shutil.which("openssl"), *certificate.split(), "-addext", "subjectAltName=IP:127.0.0.1")
        self.start()

    def url(self, database):
        return f"postgresql://{self.user}:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        """Start on the same port as before, and return once connections are accepted."""
        options = f"-h 127.0.0.1 -p {self.port} -k '' -N 300 -c fsync=off -c ssl={self._tls}"
        self._run("pg_ctl", "start", "--log=log", "-o", options)

    def stop(self, mode="fast"):
        """Drop every connection and stop. The mode "immediate" is a crash."""
        self._run("pg_ctl", "stop", f"--mode={mode}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if (self._folder / "data/postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self._folder)

    def _run(self, name, *arguments):
        subprocess.run(
            [self.bin / name, *arguments],
            cwd=self._folder,
            env={"PGDATA": "data"},
            user=self._account,
            stdout=subprocess.DEVNULL,
            check=True,
        )


@pytest.fixture(scope="session")
def postgres():
    """A server that tests share. Take a database of your own from it."""
    with Postgres() as server:
        yield server


@pytest.fixture
def own_postgres():
    """A server that the test may stop and start."""
    with Postgres() as server:
        yield server


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail a test that would be skipped.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _refusing_skips((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _refusing_skips((yield), collector.config)


def _refusing_skips(report, config):
    if config.getoption("--no-skips") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"--no-skips: {report.longrepr[2]}"
    return report
