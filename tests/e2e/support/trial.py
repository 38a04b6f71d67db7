"""One job from a growing topic into some sinks, run again and again under faults, and the checks of what they hold."""

import collections
import contextlib
import itertools
import json
import random
import signal

from .faults import kill_at, passed_points
from .sinks import FIELDS, Row

LANES = 3

_BODIES = [
    "plain",
    None,
    "",
    " padded ",
    "'); DROP TABLE t; --",
    '"quoted", \\ and \\N',
    "tab\tline\nreturn\r",
    "é ß 订单 🙂 \u2028",
    "NULL",
    "? :id %s ${x}",
    "long " * 400,
]
_AMOUNTS = [0.1, None, -2.5, 1.7976931348623157e308, 2.2250738585072014e-308, 1 / 3, 123456789012345.67]
_FIRST_ID = 2**53  # From here on a double would alter the ids.


def make_row(number):
    """Each key comes three times in a row in its lane."""
    position, lane = divmod(number, LANES)
    body, amount = _BODIES[number % len(_BODIES)], _AMOUNTS[number % len(_AMOUNTS)]
    return Row(body, amount, lane, k=position // 3 * LANES + lane, id=_FIRST_ID + number)


def check_sink(sink, found, given):
    """Asserts that `found` is what the sink's guarantee makes of `given`."""
    __tracebackhide__ = True
    wanted = list({row.k: row for row in given}.values()) if sink.keyed else given
    counts = collections.Counter(row.id for row in found)
    lost = [row.id - _FIRST_ID for row in wanted if row.id not in counts]
    assert not lost, f"{sink} lost {len(lost)} of {len(wanted)} rows: {lost[:20]}"
    strange = set(found) - {sink.as_stored(row) for row in wanted}
    assert not strange, f"{sink} holds {len(strange)} altered or stale rows, such as {strange.pop()}"
    if sink.promise == "exactly once":
        _check_no_repeat(sink, found)
    for lane in range(LANES):
        first_arrivals = list(dict.fromkeys(row.id for row in found if row.lane == lane))
        assert first_arrivals == sorted(first_arrivals), f"{sink} reordered the rows of partition {lane}"


def _check_no_repeat(sink, found):
    __tracebackhide__ = True
    repeated = [id_ - _FIRST_ID for id_, count in collections.Counter(row.id for row in found).items() if count > 1]
    assert not repeated, f"{sink} repeated {len(repeated)} rows: {repeated[:20]}"


class Trial:
    def __init__(self, engine, kafka, sinks):
        self.engine = engine
        self.sinks = sinks
        self.folder = engine.folder / ".etl-engine/job"
        self.given = []
        self.runs = []
        self._kafka = kafka
        self._topic = kafka.create_topic(LANES)
        self._producer = kafka.producer({"linger.ms": 0, "enable.idempotence": False, "max.in.flight": 1})
        self._producer.list_topics(self._topic)
        self._parallelisms = itertools.cycle([2, 3, 1])

    def job(self, parallelism=2, env="job.mode = STREAMING, checkpoint.interval = 20"):
        sinks = "\n".join(sink.block().replace("{", "{ plugin_input = rows\n", 1) for sink in self.sinks)
        return f"""
            env {{ parallelism = {parallelism}, job.retry.times = 0, {env} }}
            source {{ Kafka {{
                bootstrap.servers = "{self._kafka.bootstrap}", topic = {self._topic}, start_mode = earliest
                schema = {json.dumps({"fields": FIELDS})}, plugin_output = rows
                kafka.config {{ fetch.max.wait.ms = 5 }}
            }} }}
            sink {{ {sinks} }}
        """

    def feed(self, count=2 * LANES):
        for row in map(make_row, range(len(self.given), len(self.given) + count)):
            self._producer.produce(self._topic, json.dumps(row._asdict()), partition=row.lane)
            self.given.append(row)
        assert self._producer.flush(60) == 0

    def start(self, *faults, parallelism=None, **job_options):
        """Starts the next run; unless told otherwise, at another parallelism than the last."""
        job = self.job(parallelism or next(self._parallelisms), **job_options)
        self.runs.append(self.engine.start(job, faults=faults))
        return self.runs[-1]

    def feed_until(self, condition, what):
        __tracebackhide__ = True
        return self.runs[-1].wait_until(lambda: condition() or self.feed(), what)

    def run_into(self, *faults, status=-signal.SIGKILL, **options):
        """Feeds a new run until one of the faults has ended it. Returns those that were hit."""
        __tracebackhide__ = True
        process = self.start(*faults, **options)
        self.feed_until(lambda: any(fault.was_hit(process) for fault in faults), f"one of {list(map(str, faults))}")
        process.wait(status)
        return [fault for fault in faults if fault.was_hit(process)]

    def crash_everywhere(self, nth=1):
        """Kills run after run, each at the nth pass of a point where none has died yet, until a run finds none left.

        After most crashes it cuts the power, and after each it checks the sinks. Returns the points.
        """
        hit = []
        chance = random.Random(f"{self.sinks[0]} {nth}")
        while True:
            faults = [kill_at(point, nth) for point in self.engine.crash_points if point not in hit]
            process = self.start(*faults)
            self.feed_until(
                lambda process=process: not process.running or self.completed_checkpoints() > nth + 1,
                "a crash, or some checkpoints",
            )
            process.kill()
            points = [fault.subject for fault in faults if fault.was_hit(process)]
            if not points:
                assert self.completed_checkpoints() > nth + 1, process.describe()
                return set(hit)
            hit += points
            if power := chance.choice([None, "whole", "whole", "partial"]):
                self.engine.power_cut(seed=chance.random() if power == "partial" else None)
            self.check_nothing_is_early()

    def passed_points(self):
        return set().union(*map(passed_points, self.runs))

    def completed_checkpoints(self):
        """Of the last run, without those that had no rows."""
        return self.runs[-1].stderr.count(" is complete: ")

    def last_epoch(self, subfolder="offsets"):
        return max((int(file.name) for file in (self.folder / subfolder).glob("[0-9]*")), default=0)

    def rows_up_to(self, subfolder):
        """The rows of the last epoch that is decided ("offsets") or committed ("commits"), and of those before it."""
        while epoch := self.last_epoch(subfolder):
            with contextlib.suppress(FileNotFoundError):  # A running job has pruned it meanwhile.
                (splits,) = json.loads((self.folder / f"offsets/{epoch}").read_text())["positions"].values()
                ends = [splits[f"{self._topic}-{lane}"].get("offset", 0) for lane in range(LANES)]
                return [row for number, row in enumerate(self.given) if number // LANES < ends[row.lane]]
        return []

    def wait_for_all_rows(self):
        __tracebackhide__ = True
        self.runs[-1].wait_until(lambda: self.rows_up_to("commits") == self.given, "a checkpoint with all rows")

    def check_nothing_is_early(self):
        """No exactly-once sink shows a row twice, or before its epoch is decided."""
        __tracebackhide__ = True
        for sink in self.sinks:
            if sink.promise == "exactly once":
                found = sink.rows(self.runs)
                early = set(found) - set(self.rows_up_to("offsets"))
                assert not early, f"{sink} shows {len(early)} rows of no decided epoch\n{self.runs[-1].describe()}"
                _check_no_repeat(sink, found)

    def check(self, given=None):
        """With the engine stopped: each sink holds what its guarantee makes of the rows."""
        for sink in self.sinks:
            check_sink(sink, sink.settled_rows(self.runs), self.given if given is None else given)

    def finish(self):
        """Lets the last run, or a new one if that has ended, take all rows and some more; stops it; and checks."""
        process = self.runs[-1] if self.runs and self.runs[-1].running else self.start()
        self.feed()
        self.wait_for_all_rows()
        process.terminate()
        self.check()
