"""Installing the engine: `cmake --install`, the packages, the systemd unit, and the projects that `new-udf` writes."""

import configparser
import os
import re
import shlex
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from support import ROOT, Engine

BUILD = Path(os.environ.get("ETL_ENGINE", ROOT / "build/etl-engine")).absolute().parent
UNIT = "lib/systemd/system/etl-engine@.service"
INSTALLED = {
    "bin/etl-engine",
    "include/etl/udf.h",
    "include/etl/udf/abi.h",
    "include/etl/udf/library.h",
    "lib/etl-engine/udf",
    UNIT,
    "lib/sysusers.d/etl-engine.conf",
    "share/cmake/etl-engine/etl-engine-config.cmake",
    "share/cmake/etl-engine/etl-engine-config-version.cmake",
    "share/doc/etl-engine/LICENSE",
    "share/doc/etl-engine/README.md",
    "share/doc/etl-engine/docs/install.md",
    "share/doc/etl-engine/examples/udf/qdmx.cpp",
}

STREAM = """
env { job.mode = STREAMING, checkpoint.interval = 600000 }
source {
  Kafka {
    bootstrap.servers = ${BROKERS}, topic = ${TOPIC}, start_mode = earliest
    schema { fields { id = int, payment { card = string } } }
  }
}
transform { Sql { query = "select id, hide(payment.card, 2) as card from dual" } }
sink {
  Jdbc {
    url = ${URL}, user = ${DB_USER}, password = ${DB_PASSWORD}
    generate_sink_sql = true, table = ${TABLE}, primary_keys = [id]
  }
}
"""


def tool(*command, status=0, **options):
    """Runs a command, and returns all that it printed."""
    done = subprocess.run(
        [str(word) for word in command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def names_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*")}


def build_and_test(project):
    """Runs the first two commands of the project's README."""
    commands = re.search(r"```sh\n(.*?)```", (project / "README.md").read_text(), re.DOTALL)[1].splitlines()
    output = tool("sh", "-ec", "\n".join(commands[:2]), cwd=project)
    assert "100% tests passed" in output
    assert "warning" not in output.lower()


def find_package(folder, prefix, arguments="", status=0):
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(p NONE)\n"
        f"find_package(etl-engine {arguments} REQUIRED NO_DEFAULT_PATH PATHS [[{prefix}]])\n"
        "get_target_property(folder etl-engine::udf INTERFACE_INCLUDE_DIRECTORIES)\n"
        'message("header in ${folder}")\n'
    )
    return tool("cmake", "--fresh", "-S", folder, "-B", folder / "made", status=status)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has since been moved, to a folder with an awkward name."""
    folder = tmp_path_factory.mktemp("install")
    tool("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "é t's (moved)")


@pytest.fixture
def installed(prefix, tmp_path, tmp_path_factory, cleanup):
    """As `engine`, but runs the installed program."""
    return cleanup(Engine(prefix / "bin/etl-engine", tmp_path, tmp_path_factory.mktemp("logs")))


def test_an_installation_is_whole_and_stands_alone(prefix, tmp_path):
    assert names_in(prefix) >= INSTALLED
    for path in prefix.rglob("*"):
        if path.is_file() and path.parent.name != "bin":
            assert str(ROOT).encode() + b"/" not in path.read_bytes(), path
    assert not re.search("R(UN)?PATH", tool("readelf", "--dynamic", prefix / "bin/etl-engine"))

    installed_docs = prefix / "share/doc/etl-engine"
    assert names_in(installed_docs / "docs") == names_in(ROOT / "docs")
    for page in installed_docs.rglob("*.md"):
        for image in re.findall(r"!\[[^]]*\]\(([^):]+)\)", page.read_text()):
            assert (page.parent / image).is_file(), (page, image)

    manual = (prefix / "share/man/man1/etl-engine.1").read_text().replace("\\-", "-")
    entries = re.findall(r"^  (\S+)", tool(prefix / "bin/etl-engine", "--help"), re.MULTILINE)
    assert "new-udf" in entries
    assert [entry for entry in entries if f".TP\n\\fB{entry}" not in manual] == []

    version = tool(prefix / "bin/etl-engine", "--version").split()[1]
    assert f"header in {prefix}/include\n" in find_package(tmp_path, prefix, version)
    assert f"version: {version}" in find_package(tmp_path, prefix, "999", status=1)


def test_a_new_udf_builds_passes_its_test_and_serves_the_units_job(installed, prefix, tmp_path, kafka, mysql):
    installed.run(None, "new-udf", "Hide", "my project")
    project = tmp_path / "my project"
    build_and_test(project)
    assert "************4444" in tool(installed.binary, "--config", "job.conf", cwd=project)
    expected = project / "tests/cards/expected.jsonl"
    expected.write_text(expected.read_text().replace("4444", "4445"))
    assert "4445" in tool("ctest", "--test-dir", "build", "--output-on-failure", cwd=project, status=8)

    # The unit's command, with /etc moved into the test's folder.
    etc = tmp_path / "etc/etl-engine"
    shutil.copytree(project / "lib", etc / "lib")
    (etc / "cards.conf").write_text(STREAM)
    unit = configparser.ConfigParser(interpolation=None)
    unit.read_string((prefix / UNIT).read_text().replace("%i", "cards").replace("/etc/", f"{tmp_path}/etc/"))
    service = unit["Service"]
    program, *arguments = shlex.split(service["ExecStart"].replace("$ETL_ENGINE_OPTIONS", "--strict"))
    assert program == installed.binary.name
    topic, table = kafka.create_topic(), mysql.table_name()
    kafka.produce(topic, [{"id": 1, "payment": {"card": "12345"}}, {"id": 2, "payment": None}])
    env = {"BROKERS": kafka.bootstrap, "TOPIC": topic, "URL": mysql.url, "TABLE": table}
    env |= {"DB_USER": mysql.user, "DB_PASSWORD": mysql.password}

    process = installed.start(None, *arguments, env=env)
    process.wait_until(lambda: mysql.count(table) == 2, "the rows")
    assert "ready to resume" in process.terminate().stderr
    assert mysql.rows(table) == [(1, "***45"), (2, None)]
    assert (tmp_path / ".etl-engine/cards").is_dir()

    (etc / "lib/libhide.so").unlink()
    installed.run(None, *arguments, env=env, status=int(service["RestartPreventExitStatus"]))
    for_every_job = Path(shutil.copy(project / "lib/libhide.so", prefix / "lib/etl-engine/udf"))
    installed.run(None, *arguments, "--check", env=env)
    for_every_job.unlink()


def test_systemd_accepts_the_unit_and_its_user(prefix, tmp_path):
    unit = tmp_path / "etl-engine@cards.service"
    unit.write_text((prefix / UNIT).read_text().replace("ExecStart=etl-engine", f"ExecStart={BUILD}/etl-engine"))
    assert tool("systemd-analyze", "verify", "--man=no", unit) == ""
    (tmp_path / "etc").mkdir()
    said = tool("systemd-sysusers", "--dry-run", "--root", tmp_path, prefix / "lib/sysusers.d/etl-engine.conf")
    assert "Creating user '{}'".format(re.search(r"^User=(.*)", unit.read_text(), re.MULTILINE)[1]) in said


def test_the_build_trees_program_makes_a_project_named_by_a_keyword_of_cpp(engine, tmp_path):
    engine.run(None, "new-udf", "delete")
    build_and_test(tmp_path / "delete")
    assert f"etl-engine_DIR:PATH={BUILD.resolve()}\n" in (tmp_path / "delete/build/CMakeCache.txt").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "NAME is required"),
        ([""], "cannot name a SQL function"),
        (["mask-card"], "letters, digits and underscores"),
        (["../up"], "cannot name a SQL function"),
        (["2fa"], "no digit first"),
        (["größe"], "ASCII"),
        (["a" * 65], "up to 64"),
        (["Upper"], "UPPER is a built-in function, so no query could call a UDF of that name; choose another"),
        (["ucase"], "UCASE is a built-in function"),
        (["select"], "SELECT is a keyword of SQL"),
        (["not"], "NOT is a keyword of SQL"),
        (["try_cast"], "TRY_CAST is a keyword of SQL"),
        (["fine", "a\x1b[2Jb"], "control character"),
    ],
)
def test_new_udf_refuses_what_cannot_work(engine, tmp_path, arguments, message):
    said = engine.run(None, "new-udf", *arguments, status=2).stderr
    assert message in said
    assert "\x1b" not in said
    assert names_in(tmp_path) == set()


def test_new_udf_says_when_a_built_in_function_will_be_hidden(engine):
    assert "take the place of the built-in function MURMUR64" in engine.run(None, "new-udf", "murmur64").stderr


@pytest.mark.parametrize(
    ("name", "message"), [("p/README.md", "exists"), ("p/tests", "is not a folder"), ("p", "is not a folder")]
)
@pytest.mark.parametrize("is_link", [False, True])
def test_new_udf_never_overwrites(engine, tmp_path, name, message, is_link):
    taken = tmp_path / name
    taken.parent.mkdir(exist_ok=True)
    taken.symlink_to(tmp_path / "nowhere") if is_link else taken.write_text("mine")
    before = names_in(tmp_path)
    assert f"{name} {message}" in engine.run(None, "new-udf", "hide", "p", status=2).stderr
    assert names_in(tmp_path) == before
    assert is_link or taken.read_text() == "mine"


def test_new_udf_fills_a_folder_that_exists(engine, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    said = engine.run(None, "new-udf", "hide", ".").stdout
    files = {name: (tmp_path / name).read_text() for name in names_in(tmp_path) if (tmp_path / name).is_file()}
    assert files.pop("notes.txt") == "mine"
    assert "hide.cpp" in files
    assert [name for name, text in files.items() if name not in said or re.search(r"@\w+@", text)] == []


def test_the_packages(tmp_path):
    cache = (BUILD / "CMakeCache.txt").read_text()
    if "-fsanitize" in cache:
        pytest.skip("a sanitizer build is not packaged")
    builder = {"DEBFULLNAME": "Tests & Co", "DEBEMAIL": "tests@example.org"}
    tool(ROOT / "dev", "package", "--from", BUILD, "--to", tmp_path / "dist", env=os.environ | builder)
    assert (BUILD / "CMakeCache.txt").read_text() == cache
    deb, tarball = (next((tmp_path / "dist").glob(pattern)) for pattern in ["*.deb", "*.tar.gz"])

    root = tmp_path / "root"
    tool("dpkg-deb", "--raw-extract", deb, root)
    assert names_in(root / "usr") >= INSTALLED | {"share/doc/etl-engine/copyright", "share/man/man1/etl-engine.1.gz"}
    assert (root / "etc/etl-engine/lib").is_dir()
    tool("md5sum", "--check", "--quiet", "DEBIAN/md5sums", cwd=root)
    assert {line.split()[1] for line in tool("dpkg-deb", "--contents", deb).splitlines()} == {"root/root"}
    program = root / "usr/bin/etl-engine"
    assert "BIND_NOW" in tool("readelf", "--dynamic", program)
    assert ".symtab" not in tool("readelf", "--sections", program)
    assert str(ROOT).encode() + b"/" not in program.read_bytes()
    control = dict(re.findall(r"^(\S+): (.*)", (root / "DEBIAN/control").read_text(), re.MULTILINE))
    assert control["Maintainer"] == "Tests & Co <tests@example.org>"
    assert tool(program, "--version") == f"etl-engine {control['Version']}\n"

    # The dependencies hold every library that the program names, and no development package.
    depends = [entry.split()[0] for entry in control["Depends"].split(", ")]
    system = tool("dpkg-query", "--show", "--showformat=${binary:Package} ${Package} ${Provides}\n").splitlines()
    packages = [line.split()[0] for line in system if set(re.split("[ ,]", line)) & set(depends)]
    provided = {Path(line).name for line in tool("dpkg-query", "--listfiles", *packages).splitlines()}
    needed = set(re.findall(r"NEEDED.*\[(.*)\]", tool("readelf", "--dynamic", program)))
    assert "librdkafka.so.1" in needed
    assert needed | {"zoneinfo", "update-ca-certificates"} <= provided
    assert [name for name in depends if name.endswith("-dev")] == []

    with tarfile.open(tarball) as archive:
        top = {Path(name).parts[0] for name in archive.getnames()}
    assert top == {tarball.name.removesuffix(".tar.gz")}
    tool("tar", "--extract", "--file", tarball, "--directory", tmp_path)
    unpacked = tmp_path / top.pop()
    assert names_in(unpacked) >= INSTALLED
    assert (unpacked / "bin/etl-engine").read_bytes() == program.read_bytes()
    assert f"apt-get install {' '.join(depends)}\n" in (unpacked / "INSTALL").read_text()
