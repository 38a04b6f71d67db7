"""The peers, their versions and the command lines of their drivers."""

import dataclasses
import os
import re
import subprocess
import sys
from pathlib import Path

from measure import Command
from peers.jobs import HERE


@dataclasses.dataclass(frozen=True)
class Peer:
    title: str
    suffix: str  # Of its scripts.
    main_class: str = ""
    options: tuple[str, ...] = ()
    heap_mib: int = 2048


PEERS = {
    "flink": Peer("Flink", ".sql", "FlinkDriver", ("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",)),
    "spark": Peer("Spark", ".properties", "SparkDriver", ("--add-modules=jdk.incubator.vector",)),
    "seatunnel": Peer(
        "SeaTunnel",
        ".conf",
        "SeaTunnelDriver",
        (f"-Dhazelcast.config={HERE}/seatunnel/hazelcast.yaml", f"-Dseatunnel.config={HERE}/seatunnel/seatunnel.yaml"),
        heap_mib=8192,  # Its Kafka source fetches ahead without a bound.
    ),
    "debezium": Peer("Debezium", ".properties", "DebeziumDriver", ("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",)),
    "duckdb": Peer("DuckDB", ".sql"),
}
JVM_PEERS = ("flink", "spark", "seatunnel")  # Those that run jobs from Kafka.

# What the peers' own launchers open to them.
_OPENED = (
    *("java.lang", "java.lang.invoke", "java.lang.reflect", "java.io", "java.net", "java.nio", "java.text"),
    *("java.time", "java.util", "java.util.concurrent", "java.util.concurrent.atomic", "java.util.concurrent.locks"),
    *("jdk.internal.ref", "sun.nio.ch", "sun.nio.cs", "sun.security.action", "sun.util.calendar"),
)
_JVM_OPTIONS = (
    "-XX:+UseParallelGC",
    "-XX:MetaspaceSize=256m",  # So that loading classes starts no full collection.
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:-UsePerfData",
    "-Dfile.encoding=UTF-8",
    "-Djava.net.preferIPv4Stack=true",
    "-Dio.netty.tryReflectionSetAccessible=true",
    f"-Dlog4j2.configurationFile={HERE}/log4j2.properties",
    *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED),
)
_WARM_HEAP = ("-XX:+AlwaysPreTouch", "-XX:+UseTransparentHugePages")  # They would slow a start, and swell its memory.


def version(name: str) -> str:
    if PEERS[name].main_class:
        return str(re.findall(r"<peer.version>(.*)<", (HERE / name / "pom.xml").read_text())[0])
    return (HERE / name / "requirements.txt").read_text().strip().partition("==")[2]


def driver_command(name: str, scratch: Path, heap_mib: int | None, stays_warm: bool) -> Command:
    """Compiles a Java driver the first time."""
    home = os.environ.get(f"{name.upper()}_PEER")
    if not home:
        raise SystemExit("it could not be downloaded")
    if not PEERS[name].main_class:
        return ["env", f"PYTHONPATH={home}", sys.executable, HERE / name / "driver.py"]
    classes = scratch / f"{name}-classes"
    path = ":".join(map(str, [classes, *sorted(Path(home).glob("*.jar"))]))
    if not classes.exists():
        sources = [HERE / "Driver.java", *(HERE / name).glob("*.java")]
        if subprocess.call(["javac", "-proc:none", "-nowarn", "-cp", path, "-d", classes, *sources]) != 0:
            raise SystemExit("its driver does not compile")
    heap = [f"-{bound}{heap_mib or PEERS[name].heap_mib}m" for bound in ("Xms", "Xmx")]
    java = [
        "java",
        *heap,
        *(_WARM_HEAP if stays_warm else ()),
        *_JVM_OPTIONS,
        *PEERS[name].options,
        f"-Djava.io.tmpdir={scratch}",
        "-cp",
        path,
    ]
    return ["env", "SPARK_LOCAL_IP=127.0.0.1", f"SEATUNNEL_HOME={scratch}", *java, PEERS[name].main_class]
