"""A plan must add up to a proof, and the report must notice when the faults that struck do not."""

import collections
import random
import re
import subprocess

import pytest

from plan import KINDS, Fault, make_plan, shortfalls
from run import MISTAKES
from support import ROOT

POINTS = re.findall(r'"([a-z-]+)"', (ROOT / "engine/crash_point.h").read_text())


@pytest.mark.parametrize("seed", range(5))
def test_a_thousand_faults_have_twenty_of_each_kind_and_every_crash_point(seed):
    plan = make_plan(1000, POINTS, random.Random(seed))
    kinds = collections.Counter(fault.kind for fault in plan)
    assert len(plan) == 1000
    assert min(kinds[kind] for kind in KINDS) >= 20
    assert {fault.point for fault in plan if fault.kind == "crash"} == set(POINTS)
    assert shortfalls(plan, POINTS) == []


@pytest.mark.parametrize("count", [0, 40, 100, 149, 333])
def test_a_short_plan_lacks_nothing(count):
    plan = make_plan(count, POINTS, random.Random(1))
    assert len(plan) == count or count < len(plan) < 60
    assert shortfalls(plan, POINTS) == []


def test_the_seed_decides_the_plan():
    first, again, other = (make_plan(100, POINTS, random.Random(seed)) for seed in (1, 1, 2))
    assert first == again != other


def test_a_rare_kind_and_a_missing_crash_point_are_named():
    plan = make_plan(1000, POINTS, random.Random(1))
    plan.remove(Fault("kafka-restart"))
    struck = [Fault("kill") if fault.point == "commit-due" else fault for fault in plan] + [Fault("kill")]
    assert shortfalls(struck, POINTS) == ["kafka-restart struck 19 times, not 20", "no crash at commit-due"]


@pytest.mark.parametrize("name", MISTAKES)
def test_the_patch_of_a_mistake_still_applies(name):
    subprocess.run(["git", "apply", "--check", f"tests/chaos/mistakes/{name}.patch"], cwd=ROOT, check=True)
