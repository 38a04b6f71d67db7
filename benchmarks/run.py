"""Measures jobs against what bounds them. docs/benchmarks.md gives the method."""

import argparse
import concurrent.futures
import contextlib
import http.client
import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from harness import BUILD, MEMORY_LIMIT_MIB, PARTITIONS, Harness, expect, free_port, spread
from measure import Command, Usage, count_instructions, measure, peak_mib
from servers import Server
from state import FULL_KEYS, StateBenchmark

CONNECTIONS = 5  # The parallelism of job.conf.
STALL_SECONDS = 10
VALGRIND_RECORDS = 200_000
KEY = "[nsrsbh,skssq]"
TOPIC_PARTS = ("blackhole", "mysql", "postgres", "mysql-exactly-once", "postgres-exactly-once")
PARTS = ("start", "metrics", *TOPIC_PARTS, "many-keys", "tumbling")


@contextlib.contextmanager
def scraped_port() -> Iterator[int]:
    """A free port of the loopback address, whose /metrics is fetched each second. Some fetch must show rows."""
    port = free_port()
    ended = threading.Event()

    def scrape() -> bool:
        saw_rows = False
        while not ended.wait(1):
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
            with contextlib.closing(connection), contextlib.suppress(OSError):  # The job is starting, or has ended.
                connection.request("GET", "/metrics")
                saw_rows |= bool(re.search(rb"^etl_\w*rows\w*\{.*\} [1-9]", connection.getresponse().read(), re.M))
        return saw_rows

    with concurrent.futures.ThreadPoolExecutor() as pool:
        scraping = pool.submit(scrape)
        try:
            yield port
        finally:
            ended.set()
    expect("whether a scrape showed rows", scraping.result(), True)


class Benchmark(Harness):
    checksum = 0

    def report_memory(self, what: str, peak: float) -> None:
        self.report(what, f"{peak:.0f} MiB", f"under {MEMORY_LIMIT_MIB}", peak < MEMORY_LIMIT_MIB)

    def topic_tool(self, program: str, *more: str) -> Command:
        return [BUILD / "benchmarks" / program, self.brokers, self.name, str(PARTITIONS), str(self.records), *more]

    def engine_into(self, server: Server, **variables: str) -> Command:
        os.environ["BENCH_PASSWORD"] = server.password
        place = {"url": server.url, "user": server.user, "database": server.database, "table": self.name}
        defaults = {"key": KEY, "connections": str(CONNECTIONS), "exactly_once": "false"}
        return self.engine("database.conf", **(place | defaults | variables))

    def run_engine(self, command: Command) -> Usage:
        usage = measure(command, self.scratch)
        self.expect_all_rows(usage.log)
        return usage

    def expect_all_rows(self, log: str) -> None:
        summary = f"{self.records} rows read, {self.records} written, 0 filtered, 0 rejected"
        expect("the summary", summary if summary in log else log, summary)

    @contextlib.contextmanager
    def filled_topic(self) -> Iterator[None]:
        with self.new_topic():
            self.checksum = int(subprocess.check_output(self.topic_tool("fill_topic")))
            os.sync()
            yield

    def start_up(self) -> None:
        (self.scratch / "one_row.json").write_text('{"id": 1, "name": "a"}\n')
        runs = [measure(self.engine("one_row.conf"), self.scratch) for _ in range(31)]
        outputs = [file.read_text() for file in (self.scratch / "out").iterdir()]
        expect("the output", outputs, ['{"id":1,"name":"A"}\n'] * len(runs))
        times = [run.wall_seconds * 1000 for run in runs]
        self.report("one-row file job, ms", spread(times, 1), "under 50", statistics.median(times) < 50)

    def blackhole(self) -> None:
        bare, ours = [], []
        for _ in range(self.rounds):
            bare.append(measure(self.topic_tool("bare_consumer", "parse"), self.scratch))
            ours.append(self.run_engine(self.engine("blackhole.conf")))
        self.report("bare loop, CPU µs per record", self.cpu_per_record(bare))
        self.report("Blackhole, CPU µs per record", self.cpu_per_record(ours))
        self.report("Blackhole, rows/s", spread([self.records / run.wall_seconds for run in ours]))
        ratios = [mine.cpu_seconds / theirs.cpu_seconds for mine, theirs in zip(ours, bare, strict=True)]
        self.report("Blackhole, CPU over the bare loop's", spread(ratios, 2), "1.6", statistics.median(ratios) <= 1.6)
        self.report_memory("Blackhole, peak memory", max(run.peak_mib for run in ours))

    def metrics(self) -> None:
        plain, watched = [], []
        for _ in range(self.rounds):
            plain.append(self.instructions_per_record())
            with scraped_port() as port:
                watched.append(self.instructions_per_record("--http", str(port)))
        self.report("Blackhole, instructions per record", spread(plain))
        self.report("Blackhole with --http, instructions per record", spread(watched))
        extra = [100 * (mine / base - 1) for mine, base in zip(watched, plain, strict=True)]
        self.report("--http, % more instructions", spread(extra, 2), "under 2", statistics.median(extra) < 2)

    def instructions_per_record(self, *options: str) -> float:
        instructions, log = count_instructions([*self.engine("blackhole.conf"), *options], self.scratch)
        self.expect_all_rows(log)
        return instructions / self.records

    def database(self, server: Server) -> None:
        self.report(f"{server.kind}, version", server.version())
        bulk_rates, ours = [], []
        try:
            for _ in range(self.rounds):
                ours.append(self.run_engine(self.engine_into(server)))  # First, since it creates the table.
                self.check_and_empty(server)
                bulk_rates.append(self.records / self.bulk_load_seconds(server))
                self.check_and_empty(server)
            stalled_peak = self.peak_while_stalled(server)
        finally:
            server.query(f"DROP TABLE IF EXISTS {self.name}")
        rates = [self.records / run.wall_seconds for run in ours]
        shares = [100 * rate / bulk for rate, bulk in zip(rates, bulk_rates, strict=True)]
        self.report(f"{server.kind}, the server's bulk rate, rows/s", spread(bulk_rates))
        self.report(f"{server.kind}, the job's rate, rows/s", spread(rates))
        self.report(f"{server.kind}, % of the bulk rate", spread(shares), "85", statistics.median(shares) >= 85)
        self.report(f"{server.kind}, the job's CPU µs per record", self.cpu_per_record(ours))
        self.report_memory(f"{server.kind}, peak memory", max(run.peak_mib for run in ours))
        self.report_memory(f"{server.kind}, peak memory with the table locked", stalled_peak)

    def exactly_once(self, server: Server, *, keyed: bool) -> None:
        """A keyed table gets one exactly-once connection, so the default mode is given no more."""
        shape = {"key": KEY, "connections": "1"} if keyed else {"key": "[]"}
        runs: dict[bool, list[Usage]] = {False: [], True: []}
        try:
            for number in range(self.rounds):
                for once in (False, True) if number % 2 == 0 else (True, False):  # Neither always goes first.
                    command = self.engine_into(server, exactly_once=str(once).lower(), interval="5000", **shape)
                    runs[once].append(self.run_engine(command))
                    self.check_and_empty(server)
            expect("the count of markers left", server.query(f"SELECT COUNT(*) FROM {self.name}_markers")[0], 0)
        finally:
            server.query(f"DROP TABLE IF EXISTS {self.name}, {self.name}_markers")
        what = f"{server.kind}, {'keyed' if keyed else 'keyless'}"
        for once, mode in ((False, "default mode"), (True, "exactly once")):
            self.report(f"{what}, {mode}, rows/s", spread([self.records / run.wall_seconds for run in runs[once]]))
            self.report(f"{what}, {mode}, CPU µs per record", self.cpu_per_record(runs[once]))
        shares = [100 * base.wall_seconds / run.wall_seconds for base, run in zip(runs[False], runs[True], strict=True)]
        self.report(f"{what}, % of the default mode", spread(shares), "85", statistics.median(shares) >= 85)
        self.report_memory(f"{what}, exactly once, peak memory", max(run.peak_mib for run in runs[True]))

    def cpu_per_record(self, runs: list[Usage]) -> str:
        return spread([run.cpu_seconds / self.records * 1e6 for run in runs], 2)

    def check_table(self, server: Server) -> None:
        expect("(count, checksum)", server.count_and_checksum(self.name), (self.records, self.checksum))

    def check_and_empty(self, server: Server) -> None:
        self.check_table(server)
        server.empty(self.name)

    def bulk_load_seconds(self, server: Server, connections: int = CONNECTIONS) -> float:
        arguments = [server.kind, server.port, server.user, server.database, self.name, self.records, connections]
        command = [str(word) for word in (BUILD / "benchmarks/bulk_load", *arguments)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as loader:
            assert loader.stdin and loader.stdout
            expect("bulk_load's first line", loader.stdout.readline(), "ready\n")
            start = time.perf_counter()
            with subprocess.Popen(self.topic_tool("bare_consumer", "discard")) as consumer:
                loader.stdin.close()
                expect("bulk_load's last line", loader.stdout.readline(), "done\n")
                expect("bare_consumer's status", consumer.wait(), 0)
            return time.perf_counter() - start

    def peak_while_stalled(self, server: Server) -> float:
        with subprocess.Popen(self.engine_into(server), cwd=self.scratch, stderr=subprocess.DEVNULL) as engine:
            try:
                while engine.poll() is None and not server.query(f"SELECT 1 FROM {self.name} LIMIT 1"):
                    time.sleep(0.05)
                with server.locked(self.name):
                    time.sleep(STALL_SECONDS)  # Many times what it takes to fill every queue.
                    expect("the stalled job's exit status", engine.poll(), None)
                    return peak_mib(engine.pid)
            finally:
                engine.kill()


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--records", type=int, default=5_000_000)
    parser.add_argument("--keys", type=int, default=FULL_KEYS, help="for many-keys, whose budget is in proportion")
    parser.add_argument("--rounds", type=int, default=3, help="pairs of runs for each figure (default 3)")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(arguments.records, arguments.rounds, Path(scratch))
        print(f"{arguments.records:,} records; medians of {arguments.rounds} rounds, with their range", flush=True)
        if "start" in arguments.only:
            benchmark.start_up()
        if set(arguments.only) & set(TOPIC_PARTS):
            with benchmark.filled_topic():
                if "blackhole" in arguments.only:
                    benchmark.blackhole()
                for kind in ("mysql", "postgres"):
                    if kind in arguments.only:
                        benchmark.database(Server(kind))
                    if f"{kind}-exactly-once" in arguments.only:
                        benchmark.exactly_once(Server(kind), keyed=False)
                        benchmark.exactly_once(Server(kind), keyed=True)
        counted = Benchmark(min(arguments.records, VALGRIND_RECORDS), arguments.rounds, Path(scratch))
        if "metrics" in arguments.only:
            with counted.filled_topic():
                counted.metrics()
        stateful = StateBenchmark(arguments.records, arguments.rounds, Path(scratch))
        if "many-keys" in arguments.only:
            stateful.many_keys(arguments.keys)
        if "tumbling" in arguments.only:
            stateful.tumbling()
    return 1 if benchmark.missed or counted.missed or stateful.missed else 0


if __name__ == "__main__":
    sys.exit(main())
