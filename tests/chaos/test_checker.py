"""The checker must count each way in which a target can be wrong, and nothing else."""

import dataclasses

import pytest

from checker import Counts, Letter, check, parse
from records import BAD_AT, BAD_PERIOD, FICKLE_PERIOD, FICKLE_REMAINDER, PARTITIONS, note_number, record

FED = 1000
TARGETS = ("files", "topic", "mysql", "postgres")
FICKLE_ID = FICKLE_PERIOD + FICKLE_REMAINDER


def line(number, *, part=None, note=None, draw=None):
    values = (number % PARTITIONS if part is None else part, note or note_number(number), draw or number + 17)
    return b"%d,%d,n%d,%d\n" % (number, *values)


def sound_lines(target):
    absent = {BAD_AT["source"], BAD_AT["sql"], BAD_AT.get(target)}
    return [line(number) for number in range(FED) if number % BAD_PERIOD not in absent]


def sound_letters():
    return [Letter(n, stage, record(n)) for stage, first in BAD_AT.items() for n in range(first, FED, BAD_PERIOD)]


def findings(letters=None, **lines):
    """The counts of the targets that are wrong, without their number of rows."""
    targets = [(name, parse([b"".join(lines.get(name, sound_lines(name)))], b",,n,\n")) for name in TARGETS]
    counts = check(FED, targets, sound_letters() if letters is None else letters)
    return {name: dataclasses.replace(found, rows=0) for name, found in counts.items() if found.wrong}


def replaced(lines, number, *others):
    at = lines.index(line(number))
    return [*lines[:at], *others, *lines[at + 1 :]]


def test_sound_targets_pass_however_their_partitions_interleave():
    by_partition = sorted(sound_lines("topic"), key=lambda text: -int(text.split(b",")[1]))
    assert findings(topic=by_partition) == {}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda lines: replaced(lines, 60), {"lost": 1}),
        (lambda lines: lines[:-3], {"lost": 3}),
        (lambda lines: lines + lines[50:55] * 2, {"repeated": 10}),
        (lambda lines: replaced(lines, 60, line(66)), {"lost": 1, "repeated": 1}),
        (lambda lines: [*replaced(lines, 60), line(60)], {"reordered": 1}),
        (lambda lines: replaced(lines, 60, line(60, note=5)), {"altered": 1}),
        (lambda lines: replaced(lines, 60, line(60, part=1)), {"altered": 1}),
        (lambda lines: replaced(lines, 60, line(60).replace(b"n", b"m")), {"lost": 1, "altered": 1}),
        (lambda lines: replaced(lines, 60, b"60,0,n,77\n"), {"lost": 1, "altered": 1}),
        (lambda lines: [*lines[:-1], lines[-1][:-2]], {"lost": 1, "altered": 1}),
        (lambda lines: [*lines, line(FED)], {"altered": 1}),
        (lambda lines: [line(BAD_AT["sql"]), *lines], {"repeated": 1}),
    ],
    ids=[
        "gap",
        "missing end",
        "sent again",
        "same count",
        "late",
        "wrong value",
        "wrong partition",
        "wrong text",
        "empty value",
        "torn line",
        "never fed",
        "both stored and diverted",
    ],
)
def test_a_spoilt_target_is_counted(target, spoil, expected):
    assert findings(**{target: spoil(sound_lines(target))}) == {target: Counts(0, **expected)}


def test_an_empty_target_has_lost_every_row():
    assert findings(mysql=[]) == {"mysql": Counts(0, lost=len(sound_lines("mysql")))}


def test_a_row_that_was_computed_again_disagrees_with_the_other_targets():
    again = replaced(sound_lines("mysql"), 60, line(60, draw=1))
    assert findings(mysql=again) == {"mysql": Counts(0, altered=1)}


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda letters: letters[1:], {"lost": 1}),
        (lambda letters: letters + letters[:2], {"repeated": 2}),
        (lambda letters: [dataclasses.replace(letters[0], record=b"{}"), *letters[1:]], {"altered": 1}),
        (lambda letters: [dataclasses.replace(letters[0], stage="mysql"), *letters[1:]], {"lost": 1, "altered": 1}),
        (lambda letters: [*letters, Letter(60, "postgres", record(60))], {"altered": 1}),
    ],
    ids=["lost", "repeated", "other bytes", "other stage", "of a good row"],
)
def test_spoilt_dead_letters_are_counted(spoil, expected):
    assert findings(spoil(sound_letters())) == {"dead letters": Counts(0, **expected)}


def test_a_row_refused_on_replay_is_either_in_the_table_or_in_a_letter():
    with_letter = [*sound_letters(), Letter(FICKLE_ID, "postgres", record(FICKLE_ID))]
    without_row = replaced(sound_lines("postgres"), FICKLE_ID)
    assert findings(with_letter, postgres=without_row) == {}
    assert findings(with_letter) == {"postgres": Counts(0, repeated=1)}
    assert findings(postgres=without_row) == {"postgres": Counts(0, lost=1)}
