"""Which faults a run deals, and in which order."""

import collections
import dataclasses
import itertools

# Of 1,000 faults. Crash points take the rest. A server's restart takes seconds, and the job's about one.
SHARES = {
    "kill": 50,
    "stop": 30,
    "power-cut": 55,
    "full-disk": 30,
    "failed-sync": 20,
    "corruption": 25,
    "pause": 50,
    "cut": 80,
    "stall": 55,
    "half-close": 65,
    "commit-cut": 75,
    "commit-stall": 45,
    "commit-half-close": 50,
    "late-commit": 60,
    "kafka-restart": 20,
    "mysql-restart": 20,
    "postgres-restart": 20,
}
KINDS = ("crash", *SHARES)

# These are set when the process starts, and end it. The others strike one that is running, and only ENDING end it.
ARMED = ("crash", "power-cut", "full-disk", "failed-sync", "corruption")
ENDING = ("kill", "stop")

# Passed only while a decided epoch is replayed.
REPLAY_POINTS = ("spool-replayed", "refusals-saved", "replay-committed")
# Passed only by a new job, or one with more writers than ever.
FIRST_POINTS = ("start-recorded", "marker-created")


@dataclasses.dataclass(frozen=True)
class Fault:
    kind: str
    point: str = ""  # Of a crash.

    def __str__(self):
        return f"{self.kind} at {self.point}" if self.point else self.kind


def make_plan(count, points, chance):
    """At least `count` faults; more only if it takes more to have every kind and every crash point."""
    kinds = [kind for kind, share in SHARES.items() for _ in range(max(1, share * count // 1000))]
    opening = [Fault("crash", point) for point in FIRST_POINTS]
    crashes = _crashes(count - len(kinds) - len(opening), points)

    # A group is the life of one process, so that no process has to be ended just to arm the next fault.
    lives = [[Fault(kind)] for kind in kinds if kind in ENDING]
    for kind in kinds:
        if kind not in ARMED + ENDING:
            life = chance.choice(lives)
            life.insert(chance.randrange(len(life)), Fault(kind))
    groups = lives + crashes + [[Fault(kind)] for kind in kinds if kind in ARMED]
    chance.shuffle(groups)
    return opening + list(itertools.chain.from_iterable(groups))


def _crashes(count, points):
    def group(point):
        return [Fault("crash", "epoch-decided")] * (point in REPLAY_POINTS) + [Fault("crash", point)]

    repeatable = [point for point in points if point not in FIRST_POINTS]
    groups = [group(point) for point in repeatable]
    left = count - sum(map(len, groups))
    for point in itertools.chain(["marker-created"], itertools.cycle(repeatable)):
        if left <= 0:
            return groups
        groups.append(group(point)[:left])
        left -= len(groups[-1])
    raise AssertionError("there are no crash points")


def shortfalls(struck, points):
    """What these faults lack to be a proof: every crash point, and of each kind 20 in 1,000 and at least one."""
    kinds = collections.Counter(fault.kind for fault in struck)
    least = max(1, len(struck) * 20 // 1000)
    few = [f"{kind} struck {kinds[kind]} times, not {least}" for kind in KINDS if kinds[kind] < least]
    return few + [f"no crash at {point}" for point in points if Fault("crash", point) not in struck]
