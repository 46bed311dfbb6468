import csv
import io
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest

from rigs.views import a_view, grey_frame
from whotalks.base.messages import Event, People, Utterance
from whotalks.outputs import reports
from whotalks.outputs.drawing import SPEAKING, clock
from whotalks.outputs.minutes import PORTRAIT_PX, Minutes
from whotalks.outputs.timeline import MARGIN_PX, NAMES_PX, ROW_PX, TOTALS_PX, WIDTH_PX, timeline_png


def turn(start_s, end_s, person, name=None, track=1):
    return Utterance(end_s, 0, start_s, end_s, track, person, name, 20.0, 0.9)


def participants(*messages):
    minutes = Minutes()
    for message in messages:
        minutes.take(message)
    return minutes.participants()


def decoded(png):
    return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)


def test_guests_are_numbered_and_merged_in_hindsight_but_not_for_sharing_a_track():
    found = participants(
        turn(0, 1, "g1"),
        turn(1, 3, "g2"),
        turn(3, 4, "g3"),
        Event(4, "person_identified", 1, "g1", None, was="g3"),
        turn(4, 8, "g4"),
        turn(8, 9, None),
        Event(9, "person_identified", 1, "g5", None, was="g4"),
        Event(9, "person_identified", 1, "p1", "Ana", was="g5"),
    )
    assert [(who.label, who.spoken_s) for who in found] == [
        ("Guest 1", 2),
        ("Guest 2", 2),
        ("Ana", 4),
        ("Unknown", 1),
    ]
    assert reports.table(found).splitlines()[-2].split() == ["4.0s", "44%", "1", "Ana"]


def test_overlapping_utterances_that_arrive_by_their_ends_are_reported_by_their_starts():
    found = participants(
        replace(turn(2, 2.5, "g2"), overlap=True, backchannel=True),
        replace(turn(0, 6, "g1"), overlap=True),
        replace(turn(5, 9, "g2"), overlap=True),
    )
    assert [line.split() for line in reports.table(found).splitlines() if "Guest" in line] == [
        ["0.0s", "6.0s", "+20°", "Guest", "1"],
        ["2.0s", "2.5s", "+20°", "Guest", "2", "(back-channel)"],
        ["5.0s", "9.0s", "+20°", "Guest", "2"],
        ["6.0s", "57%", "1", "Guest", "1"],
        ["4.5s", "43%", "1", "Guest", "2"],
    ]
    spans = [(0, 6), (2, 0.5), (5, 4)]
    assert [tuple(map(float, line.split()[3:5])) for line in reports.rttm(found, "x").splitlines()] == spans
    with av.open(io.BytesIO(reports.web_vtt(found).encode())) as subtitles:
        assert [(cue.pts / 1000, cue.duration / 1000) for cue in subtitles.demux() if cue.size] == spans
    rows = csv.DictReader(io.StringIO(reports.spreadsheet(found)))
    assert [row["overlap"] + row["backchannel"] for row in rows] == ["10", "11", "10"]
    bars = (decoded(timeline_png(found, 9)) == SPEAKING).all(axis=2)[MARGIN_PX + ROW_PX :].sum(axis=0)
    assert 0 < bars[NAMES_PX + 245] < bars[NAMES_PX + 600] / 2


def test_a_voice_and_a_face_that_prove_to_be_one_person_are_not_counted_twice():
    merged = Event(9, "person_identified", None, "g1", None, was="g2")
    [who] = participants(turn(1, 2, "g2"), turn(0, 4, "g1"), turn(3, 6, "g2"), merged)
    assert [(each.start_t, each.end_t) for each in who.turns] == [(0, 4), (4, 6)]


def test_a_guest_never_gets_the_label_that_someone_is_enrolled_under():
    found = participants(turn(0, 1, "g1"), turn(1, 2, "p1", "guest 1"))
    assert [who.label for who in found] == ["Guest 2", "guest 1"]


def test_rttm_has_ten_fields_and_keeps_people_apart():
    names = [("p1", "Ana María\u00a0Paz"), ("p2", "Ana_María_Paz"), ("g3", None), (None, None)]
    found = participants(*(turn(i, i + 0.5, *who) for i, who in enumerate(names)))
    rows = [line.split() for line in reports.rttm(found, "my talk").splitlines()]
    assert " ".join(rows[0]) == "SPEAKER my_talk 1 0.000 0.500 <NA> <NA> Ana_María_Paz <NA> <NA>"
    assert [row[7] for row in rows[1:]] == ["Ana_María_Paz_p2", "g3", "unknown"]


def test_a_name_stays_text_in_subtitles():
    name = "A &amp; &lt;b&gt; --&gt; B"
    text = reports.web_vtt(participants(turn(59.9996, 3661.25, "p1", "A & <b> --> B")))
    assert text == f"WEBVTT\n\n00:01:00.000 --> 01:01:01.250\n<v {name}>{name}</v>\n"


@pytest.mark.parametrize(
    ("name", "cell"),
    [('Zoë "Z", Jr', 'Zoë "Z", Jr'), *((name, f"'{name}") for name in ("=1+1", "-2", "@x", "＝1", "007"))],
)
def test_a_name_stays_text_in_a_spreadsheet(name, cell):
    data = reports.spreadsheet(participants(turn(1, 2.5, "p1", name), turn(3, 4, "p1", name))).encode()
    first, _ = csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline=""))
    assert (first["who"], first["duration_s"], first["talking_time_s"]) == (cell, "1.5", "2.5")
    assert data.startswith(b"who" if name.isascii() else b"\xef\xbb\xbf")


def test_the_timeline_puts_a_turn_at_its_time_and_a_face_beside_it():
    minutes, frame, seen = Minutes(portraits=True), grey_frame(0), a_view().people[0]
    x, y = map(round, seen.head.centre)
    frame.pixels[y - 20 : y + 20, x - 20 : x + 20] = 30, 60, 200
    minutes.frame(frame)
    for message in People(0, (seen,)), People(1, (seen,)), turn(5, 7.5, seen.person, "Ana"):
        minutes.take(message)
    pixels = decoded(timeline_png(minutes.participants(), 10))
    columns = np.flatnonzero((pixels == SPEAKING).all(axis=2).any(axis=0))
    assert 10 * (columns[[0, -1]] - NAMES_PX) / (WIDTH_PX - NAMES_PX - TOTALS_PX) == pytest.approx(
        [5, 7.5], abs=0.03
    )
    assert pixels[MARGIN_PX + ROW_PX // 2, NAMES_PX - 8 - PORTRAIT_PX // 2].tolist() == [30, 60, 200]


@pytest.mark.parametrize("then", [{"face_visible": False}, {"person": "another"}])
def test_a_portrait_is_not_cut_from_a_frame_that_the_face_has_just_left(then):
    minutes, face, wall = Minutes(portraits=True), grey_frame(0), grey_frame(2)
    face.pixels[:] = 200
    silent = replace(a_view().people[0], speaking=False)
    talking = replace(silent, speaking=True)
    for t_s, frame, seen in (
        (0, face, silent),
        (1, face, silent),
        (2, wall, talking),
        (2.1, wall, talking),
        (2.2, wall, replace(talking, **then)),
        (3, wall, silent),
    ):
        minutes.frame(frame)
        minutes.take(People(t_s, (seen,)))
    minutes.take(turn(2, 3, silent.person))
    assert (minutes.participants()[0].portrait == 200).all()


@pytest.mark.parametrize(
    ("start_t", "end_t", "listed"), [(4.6, 5, False), (6, 6.5, False), (3, 5, True), (9, 9.3, True)]
)
def test_a_scrap_at_somebodys_turn_makes_no_row_of_its_own(start_t, end_t, listed):
    found = participants(turn(5, 7.5, "g1"), turn(start_t, end_t, None))
    assert {who.label for who in found} == {"Guest 1", *["Unknown"] * listed}


@pytest.mark.parametrize("people", [0, 500])
def test_the_timeline_stays_a_sensible_size(people):
    found = participants(*(turn(60 * i, 60 * i + 30, f"g{i}") for i in range(people)))
    assert 100 < decoded(timeline_png(found, 60 * people)).shape[0] < 3000


def test_clock():
    assert [clock(5), clock(59.96, 1), clock(3725)] == ["0:05", "1:00.0", "1:02:05"]
