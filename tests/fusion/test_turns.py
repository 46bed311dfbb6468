"""The turn tracker, on made-up runs of talk."""

from functools import partial
from itertools import pairwise

import numpy as np
import pytest

from rigs.scripted_room import runs_within
from whotalks.base.messages import Event, Utterance
from whotalks.fusion.talk_over import OwnVoiceState
from whotalks.fusion.turns import TurnTracker, Who

STEP_S, HOLD_S = 0.05, 0.8


def someone(key, t_s):
    return Who(key, f"g{key}")


def told(*spans, describe=someone, probability=lambda t_s: 0.99):
    """Each span is a key, a start and an end."""
    turns, runs, messages = TurnTracker(describe), [], []
    for t_s in np.arange(STEP_S, max(end_s for *_, end_s in spans) + 2, STEP_S):
        keys = [key for key, start_s, end_s in spans if start_s < t_s - STEP_S / 2 < end_s]
        runs += [(key, t_s - STEP_S, t_s, probability(t_s), len(keys) > 1) for key in keys]
        speaking = bool(runs) and t_s - runs[-1][2] < HOLD_S
        messages += turns.update(t_s, speaking, partial(runs_within, runs))
    return [each for each in messages if isinstance(each, Utterance)], [
        each for each in messages if isinstance(each, Event)
    ]


def spans_of(utterances):
    return [(each.track, round(each.start_t + 0.04, 1), round(each.end_t + 0.04, 1)) for each in utterances]


def test_a_turn_lasts_through_its_pauses_and_a_flicker_and_takes_its_final_name():
    named = []

    def describe(key, t_s):
        named.append(t_s > 3 or any(named[-1:]))
        return Who(key, "p1", "Ana") if key == 1 and named[-1] else someone(key, t_s)

    (utterance,), events = told((1, 1, 2), (2, 2, 2.1), (1, 2.5, 4), describe=describe)
    assert spans_of([utterance]) == [(1, 1, 4)] and utterance.name == "Ana"
    assert [each.kind for each in events] == ["turn_started", "turn_ended"] and events[0].t < 1.3


def test_a_backchannel_is_an_utterance_of_its_own_and_does_not_cut_the_sentence():
    word, sentence = told((1, 1, 6), (2, 3, 3.4))[0]
    assert spans_of([word, sentence]) == [(2, 3, 3.4), (1, 1, 6)]
    assert word.backchannel and word.overlap and sentence.overlap and not sentence.backchannel


def test_an_interruption_overlaps_and_each_utterance_comes_within_a_second_of_its_end():
    utterances = told((1, 1, 4), (2, 3, 7), (1, 7.2, 8))[0]
    assert spans_of(utterances) == [(1, 1, 4), (2, 3, 7), (1, 7.2, 8)]
    assert [(each.overlap, each.backchannel) for each in utterances] == [(True, False)] * 2 + [(False, False)]
    assert all(each.t - each.end_t < 1 for each in utterances)


@pytest.mark.parametrize("pause_s", [0, 0.15, 0.5])
def test_a_monologue_is_cut_at_a_pause_within_twenty_seconds_and_its_pieces_never_overlap(pause_s):
    pieces = told(*((1, start_s, start_s + 3 - pause_s) for start_s in range(1, 70, 3)))[0]
    assert all(10 < each.end_t - each.start_t < 20 and each.t - each.end_t < 1 for each in pieces[:-1])
    assert all(0 <= after.start_t - each.end_t < pause_s + 0.1 for each, after in pairwise(pieces))
    assert not pause_s or all(round(each.start_t + 0.05, 1) % 3 == 1 for each in pieces)


def test_confidence_facing_and_interrupting_sum_up_the_whole():
    def describe(key, t_s):
        own_voice = OwnVoiceState.INTERRUPTED if t_s < 2 else OwnVoiceState.SILENT
        return Who(key, "g1", facing_deg=10 if t_s < 4 else 50, own_voice=own_voice)

    (utterance,), _ = told((1, 1, 5), describe=describe, probability=lambda t_s: 1 if t_s < 4.81 else 0.5)
    assert (utterance.confidence, utterance.facing_deg) == pytest.approx((0.975, 20), rel=0.02)
    assert utterance.interrupting


def test_a_voice_that_proves_to_be_a_faces_is_one_utterance():
    utterances, _ = told((-1, 1, 2), (4, 2, 3), describe=lambda key, _: Who(key if key > 0 else None, "g1"))
    assert spans_of(utterances) == [(4, 1, 3)]


def test_someone_else_on_the_same_track_does_not_finish_a_named_persons_utterance():
    utterances, _ = told(
        (1, 1, 4), describe=lambda key, t_s: Who(1, "p1", "Ana") if t_s < 2 else Who(1, "g2")
    )
    assert [each.name for each in utterances] == ["Ana", None] and utterances[0].end_t < 2


def test_a_blip_is_no_utterance_but_a_short_word_is():
    assert not any(told((1, 1, 1.1))) and len(told((1, 1, 1.3))[0]) == 1


def test_nothing_is_told_of_someone_who_is_ignored():
    utterances, events = told(
        (1, 1, 3), (2, 2, 4), describe=lambda key, t_s: someone(key, t_s) if key == 2 else None
    )
    assert {each.track for each in utterances + events} == {2}


def test_addressed_sums_up_the_looks_and_another_voice_is_company():
    def describe(key, t_s):
        return Who(None, "g2") if key < 0 else Who(key, "g1", look_evidence=2 if t_s < 3 else -1)

    [alone], _ = told((-1, 1, 2), describe=describe)
    seen, unseen = told((1, 1, 4), (-1, 5, 6), describe=describe)[0]
    assert seen.addressed > 0.9 and unseen.addressed < 0.5 < alone.addressed


@pytest.mark.parametrize(("device_until_s", "backchannel"), [(9, True), (1.5, False)])
def test_a_word_is_a_backchannel_to_the_device_only_if_that_talks_on(device_until_s, backchannel):
    def describe(key, t_s):
        state = OwnVoiceState.TALKING if t_s < device_until_s else OwnVoiceState.AWAITING_ANSWER
        return Who(key, "g1", own_voice=state)

    [word], _ = told((1, 1, 1.3), describe=describe)
    assert word.backchannel == backchannel and not word.interrupting
