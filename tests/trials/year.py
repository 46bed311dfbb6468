"""A year of input time, as fast as it goes. Memory, ids, precision and accuracy must stay flat.

`core` is the whole core with its real networks, on the demo's clip. `guests` is only the part that knows who
is who, on made-up faceprints and voiceprints, which is quick enough for thousands of people. Both jump over
most of the time.

PYTHONPATH=tests python tests/trials/year.py [core] [guests]
"""

import sys
import time
from collections import Counter
from dataclasses import replace

import numpy as np

from rigs import cast
from rigs.clip import during, only, share_right
from rigs.demo_truth import TURNS
from rigs.held import held_bytes
from rigs.visits import Visits
from whotalks.base.messages import Event, Speaker, Utterance
from whotalks.models.folder import open_models
from whotalks.people.person import Enrolled

YEAR_S, QUARTERS = 365 * 86400, 4
VISITS, FAMILY_EVERY, NIGHT_S = 96, 6, 1800
"""Each quarter has one such stretch of an empty room that is played in full."""
GUESTS = 2000


def usual(values):
    return Counter(values).most_common(1)[0][0]


def report(quarter, sizes, before, began_s, figures):
    cpu_s = time.process_time() - began_s
    print(f"quarter {quarter + 1}: {figures}; holds {sizes.total() / 1e6:.2f} MB; {cpu_s:.0f} s of CPU")
    print("  grew most, in bytes:", dict((sizes - before).most_common(6)), flush=True)


def enrol_first_talker(visits):
    talker = usual(each.person for each in during(TURNS[0], visits.visit()))
    pipeline = visits.engine.pipeline
    pipeline.set_enrolled(Enrolled((replace(pipeline.guest(talker), id="p1", name="Ana"),)))


def core():
    visits, owners, before = Visits(models := open_models()), {}, Counter()
    enrol_first_talker(visits)
    for quarter in range(QUARTERS):
        began_s, right, errors_deg, counts = time.process_time(), [], [], Counter()
        for number in range(quarter * VISITS // QUARTERS + 1, (quarter + 1) * VISITS // QUARTERS + 1):
            between = visits.quiet(NIGHT_S if number % (VISITS // QUARTERS) == 1 else 7)
            counts["left"] += sum(each.kind == "person_left" for each in only(Event, between))
            counts["false speech"] += any(each.speaking for each in only(Speaker, between))
            visits.t_s = number * YEAR_S / VISITS
            messages = visits.visit(people := number * bool(number % FAMILY_EVERY))
            right.append(share_right(messages))
            counts["arrived"] += sum(each.kind == "person_arrived" for each in only(Event, messages))
            counts["utterances"] += len(only(Utterance, messages))
            for turn in TURNS:
                said, talker = during(turn, messages), (people, turn.bearing_deg)
                ids = {each.person for each in said[-5:]} - {None}
                counts["no id"] += not ids
                counts["another's id"] += any(owners.setdefault(each, talker) != talker for each in ids)
                is_ana = talker == (0, TURNS[0].bearing_deg)
                counts["Ana's turns"] += is_ana
                counts["named" if is_ana else "misnamed"] += usual(each.name for each in said) == "Ana"
                errors_deg += [abs(each.bearing_deg - turn.bearing_deg) for each in said if each.visible]
        figures = f"{np.mean(right):.1%} right, off by {np.median(errors_deg):.2f}°, {dict(counts)}"
        report(quarter, sizes := held_bytes(visits.engine, [models]), before, began_s, figures)
        before = sizes


def guests():
    """Two guests at a time come, talk and go. Ana is with every fifth pair."""
    room, owners, before, pairs = cast.Room(), {}, Counter(), GUESTS // 2
    for quarter in range(QUARTERS):
        began_s, counts = time.process_time(), Counter()
        for pair in range(quarter * pairs // QUARTERS, (quarter + 1) * pairs // QUARTERS):
            room.t_s = max(room.t_s, pair * YEAR_S / pairs)
            seeds = {3 * pair + 1: 10 + 2 * pair, 3 * pair + 2: 11 + 2 * pair}
            seeds |= {3 * pair + 3: 1} if pair % 5 == 0 else {}
            room.places = {track: 20 * (track % 3 - 1) for track in seeds}
            room.watch(1.2, {track: cast.face(seed) for track, seed in seeds.items()})
            for track, seed in seeds.items():
                who = room.says(cast.voice(seed), 2.4, track=track, pause_s=0.4)
                counts["Ana's turns" if seed == 1 else "guests"] += 1
                counts["named" if seed == 1 else "misnamed"] += (
                    who.name == "Ana" if seed == 1 else bool(who.name)
                )
                counts["another's id"] += owners.setdefault(who.person, seed) != seed
            room.watch(0.2, {})
            room.scores.clear()
        report(quarter, sizes := held_bytes(room.identifier, [room]), before, began_s, dict(counts))
        before = sizes


if __name__ == "__main__":
    for name in sys.argv[1:] or ("core", "guests"):
        {"core": core, "guests": guests}[name]()
