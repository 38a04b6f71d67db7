"""The fixtures of the end-to-end tests. docs/development.md has an overview."""

import contextlib
import os
import signal
import socket
from pathlib import Path

import pytest

from support import ROOT, Database, Engine, FaultyEngine, Kafka, Proxy, server_setting, unique_name
from support.flink import FlinkJobs
from support.letters import Mailbox
from support.servers import has_real_mysql
from support.stores import S3, Hdfs

# A shell has its background jobs ignore Ctrl-C, which the engines of the tests would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(config, items):
    """Leaves the slow tests out, unless `--all` has set ETL_ALL_TESTS."""
    if not os.environ.get("ETL_ALL_TESTS"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.fixture
def cleanup():
    """Closes a test's things: first its engines, which may be holding a lock on its tables, and then all the others."""
    with contextlib.ExitStack() as servers, contextlib.ExitStack() as engines:

        def close_later(thing):
            (engines if isinstance(thing, Engine) else servers).callback(thing.close)
            return thing

        yield close_later


@pytest.fixture
def engine(tmp_path, tmp_path_factory, cleanup):
    """Runs the binary that ETL_ENGINE names, by default build/etl-engine, in the test's `tmp_path`."""
    binary = Path(os.environ.get("ETL_ENGINE", ROOT / "build/etl-engine")).absolute()
    assert binary.is_file(), f"{binary} does not exist; run ./dev build"
    return cleanup(Engine(binary, tmp_path, tmp_path_factory.mktemp("logs")))


@pytest.fixture
def faulty(engine, tmp_path_factory, cleanup):
    """As `engine`, and in the same folder, but runs etl-engine-faults."""
    return cleanup(FaultyEngine(engine.binary, engine.folder, tmp_path_factory.mktemp("logs")))


@pytest.fixture
def kafka(cleanup):
    return cleanup(Kafka(server_setting("KAFKA_BOOTSTRAP")))


@pytest.fixture
def open_database(tmp_path, cleanup):
    """Opens a database by its kind."""

    def open_kind(kind):
        if kind == "sqlite":
            return cleanup(Database(kind, f"jdbc:sqlite:{tmp_path / 'test.db'}"))
        if kind == "mysql" and not has_real_mysql():
            pytest.skip("MySQL takes micromamba to install; MariaDB is tested in its place")
        return cleanup(Database.on_server(kind))

    return open_kind


@pytest.fixture(params=["mysql", "mariadb", "postgres", "sqlite"])
def database(request, open_database):
    """Each database in turn. For fewer: @pytest.mark.parametrize("database", ["mysql", "postgres"], indirect=True)."""
    return open_database(request.param)


@pytest.fixture
def mysql(open_database):
    return open_database("mysql")


@pytest.fixture
def mariadb(open_database):
    return open_database("mariadb")


@pytest.fixture
def postgres(open_database):
    return open_database("postgres")


@pytest.fixture
def sqlite(open_database):
    return open_database("sqlite")


@pytest.fixture
def account(database):
    """The options of a new account that may do nothing but log in."""
    name = unique_name("u")
    postgres = database.kind == "postgres"
    database.execute(f"CREATE USER {name} {'PASSWORD' if postgres else 'IDENTIFIED BY'} 'pw'")
    yield {"user": name, "password": "pw"}
    if postgres:
        database.execute(f"DROP OWNED BY {name}")
    database.execute(f"DROP USER {name}")


@pytest.fixture
def mailbox(request, tmp_path, open_database):
    """A place for dead letters: the folder `letters`; or, as an indirect parameter, "topic" or a kind of database."""
    kind = getattr(request, "param", "folder")
    if kind == "folder":
        return Mailbox.in_folder(tmp_path / "letters")
    if kind == "topic":
        return Mailbox.in_topic(request.getfixturevalue("kafka"))
    return Mailbox.in_table(open_database(kind))


@pytest.fixture
def s3(cleanup):
    """A new folder in SeaweedFS, which is started if need be."""
    return cleanup(S3())


@pytest.fixture
def hdfs(cleanup):
    """A new folder in Hadoop's mini cluster, likewise. Its tests are slow."""
    return cleanup(Hdfs())


@pytest.fixture(params=["s3", pytest.param("hdfs", marks=pytest.mark.slow)])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def tls_dir():
    """The folder of the test certificates. The password of its stores is server_setting("TLS_PASSWORD")."""
    return Path(server_setting("TLS_DIR"))


@pytest.fixture
def proxy(cleanup):
    """Puts a Proxy in front of a port: `link = proxy(database.port)`, then `link.reroute(database.url)`."""
    return lambda port, **options: cleanup(Proxy(port, **options))


@pytest.fixture
def closed_address():
    """The host:port of a socket of the test's own that refuses connections."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{port.getsockname()[1]}"


@pytest.fixture
def on_flink(cleanup):
    """The arguments that run a job on the real Flink, which is started if need be."""
    return cleanup(FlinkJobs()).arguments
