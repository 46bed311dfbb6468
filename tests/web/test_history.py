from types import SimpleNamespace

from whotalks.base.messages import Event, Speaker, Talker, Utterance
from whotalks.people.person import Enrolled
from whotalks.web.history import TurnHistory


def started(number, t, track, person):
    return Event(t + 0.3, "turn_started", track, person, None, number, t)


def turn(number, start_t, end_t, track, person):
    return [
        started(number, start_t, track, person),
        Utterance(end_t + 0.8, number, start_t, end_t, track, person),
    ]


def enrolled(*ids):
    return Enrolled(tuple(SimpleNamespace(id=each, name=each.title()) for each in ids))


def after(history, *messages):
    for message in messages:
        history.take(message)
    return [(each.person, each.start_t, each.end_t) for _, each in history.turns()]


def test_it_shows_the_turn_trackers_turns_and_none_of_the_guesses_between():
    history = TurnHistory()
    assert after(history, Speaker(0.9, True, track=2, person="guess")) == []
    talking = [started(1, 1.0, 1, "ana"), Speaker(3.5, True, track=1, person="ana", utterance=1, pause_s=0.5)]
    assert after(history, *talking) == [("ana", 1.0, 3.0)]
    assert after(history, Speaker(4.0, True, track=2, person="guess", utterance=1)) == [("ana", 1.0, 4.0)]
    assert after(history, Utterance(4.5, 1, 1.0, 3.25, 1, "ana")) == [("ana", 1.0, 3.25)]
    assert after(history, Speaker(303.0)) == [("ana", 1.0, 3.25)]
    assert after(history, Speaker(304.0)) == []


def test_an_open_turn_moves_to_its_talker_once_they_are_known():
    for track, first in ((1, "guest"), (None, None)):
        known = Speaker(2.0, True, track=track, person="ana", utterance=1)
        assert after(TurnHistory(), started(1, 1.0, track, first), known) == [("ana", 1.0, 2.0)]


def test_a_turn_that_hindsight_takes_back_leaves_no_row_behind():
    taken_back = Event(1.6, "turn_ended", None, None, None, 1)
    assert after(TurnHistory(), started(1, 1.0, None, None), taken_back) == []


def test_a_scrap_at_somebodys_turn_has_no_row_and_is_forgotten_with_them():
    history = TurnHistory()
    history.set_enrolled(enrolled("ana"))
    turns = [*turn(1, 1, 1.4, None, None), *turn(2, 1.4, 4, 1, "ana"), *turn(3, 6, 6.4, None, None)]
    assert after(history, *turns) == [("ana", 1.4, 4), (None, 6, 6.4)]
    history.set_enrolled(enrolled())
    assert after(history) == [(None, 6, 6.4)]


def test_a_guest_who_is_recognised_leaves_no_row_behind():
    turns = [*turn(1, 1, 2, 1, "guest"), *turn(2, 3, 4, 2, "other")]
    recognised = Event(5.0, "person_identified", 1, "ana", "Ana", was="guest")
    assert after(TurnHistory(), *turns, recognised) == [("ana", 1, 2), ("other", 3, 4)]


def test_two_open_turns_both_grow_and_a_back_channel_needs_no_start():
    history, also = TurnHistory(), (Talker(2, "bo", None, 0, 0, 0, 0.8),)
    both = started(1, 1.0, 1, "ana"), started(2, 2.0, 2, "bo"), Speaker(5.0, True, utterance=1, also=also)
    aside = Utterance(5.0, 3, 1.5, 1.8, 3, "cy", backchannel=True)
    assert after(history, *both, aside) == [("ana", 1.0, 5.0), ("cy", 1.5, 1.8), ("bo", 2.0, 5.0)]


def test_forgetting_takes_their_turns_under_every_id_and_nobody_elses():
    history = TurnHistory()
    history.set_enrolled(enrolled("ana", "bo"))
    talkers = ["her voice", None, "ana", "bo", "a stranger"]
    after(history, *(message for n, who in enumerate(talkers) for message in turn(n, n, n + 1, None, who)))
    after(
        history,
        Event(8.0, "person_identified", None, "ana", "Ana", was="her voice"),
        started(9, 9.0, 1, "ana"),
    )
    history.set_enrolled(enrolled("bo"))
    late = Utterance(11.0, 9, 9.0, 10.0, 1, "new guest"), Utterance(11.0, 10, 10.2, 10.4, None, "her voice")
    assert after(history, *late) == [(None, 1, 2), ("bo", 3, 4), ("a stranger", 4, 5)]


def test_guests_keep_their_numbers_which_stay_small_and_are_nobodys_name():
    history = TurnHistory()
    history.set_enrolled(enrolled("guest 2"))
    after(history, *turn(1, 1, 2, 1, "first"), *turn(2, 3, 4, 2, "second"))
    assert history.labels(["second", None, "first"], 5) == {"first": "Guest 1", "second": "Guest 3"}
    after(history, Event(6.0, "person_identified", 2, "second", None, was="first"))
    for minute in range(1, 5):
        labels = history.labels(["second", f"passer-by {minute}"], 61 * minute)
        assert [*labels.values()] == ["Guest 1", "Guest 3"]
