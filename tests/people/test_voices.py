"""Who the voices are."""

from dataclasses import replace
from unittest import mock

import pytest

from rigs.cast import ANA, BO, CY, DI, Room, face, voice
from rigs.people import made_up
from whotalks.people.person import NO_ROWS
from whotalks.people.places import same_place


def test_a_place_is_the_same_across_the_back():
    assert same_place(175, -175)
    assert not same_place(60, 80)


@pytest.mark.parametrize("bearings_deg", [(62, -55), (60, 60), (None, None)])
def test_two_guests_keep_two_ids(bearings_deg):
    room = Room()
    ids = [room.says(voice(seed), 4, bearings_deg[seed % 2]).person for seed in (10, 11) * 4]
    assert ids == ids[:2] * 4 and len(room.people()) == 2


@pytest.mark.parametrize("pause_s", [0.2, 0.3])
def test_in_hindsight_each_turn_is_its_own_talkers_from_the_first_word(pause_s):
    room, turns = Room([], whole_file=True), []
    for seed in (10, 11, 12) * 3:
        room.says(voice(seed), 0.3, pause_s=0.5)
        turns.append([room.start_s + 0.02])
        room.says(voice(seed), 3, pause_s=pause_s)
        turns[-1] += [room.start_s - 0.1, room.t_s]
    room.identifier.finish()
    ids = [{room.identifier.of_voice(t_s) for t_s in times} for times in turns]
    assert ids == ids[:3] * 3 and len(set.union(*ids) - {None}) == 3 == sum(map(len, ids[:3]))


def test_a_change_of_voice_with_no_pause_is_found():
    room = Room([])
    first, second = room.says(voice(10), 5), room.says(voice(11), 6, pause_s=0)
    assert first != second and room.identifier.of_voice(room.start_s - 1) == first


def test_a_walking_talker_keeps_one_id_also_between_prints():
    room = Room()
    first = room.says(voice(10), 2, -60)
    for bearing_deg in range(-35, 180, 25):
        assert room.says(voice(10), 0.3, bearing_deg, pause_s=0.3) == first
        assert room.says(voice(10), 1, bearing_deg, pause_s=0) == first


def test_overlap_and_scraps_invent_nobody():
    room = Room([])
    room.says(voice(10), 4)
    for seed in range(20, 26):
        room.says(voice(seed), 2, pause_s=0.2, alone=False)
        room.says(voice(seed), 0.4, 20 * seed, pause_s=1.2)
    assert len(room.published) == 1


def test_a_long_monologue_is_one_guest_and_costs_little():
    room = Room([])
    for _ in range(30):
        room.says(voice(10), 2.5, 70, pause_s=0.3)
    assert len(room.published) == 1 and room.embedded_s < 0.3 * room.t_s


@pytest.mark.parametrize(("seed", "most_s"), [(1, 0), (8, 4)], ids=["enrolled", "guest"])
def test_a_talker_in_view_who_is_in_no_doubt_costs_next_to_nothing(seed, most_s):
    room = Room()
    room.watch(1, {1: face(seed)})
    room.says(voice(seed), 30, track=1)
    assert room.embedded_s <= most_s


def test_a_doubt_is_embedded_and_has_as_much_again_learned():
    room = Room()
    room.watch(1, {1: face(1)})
    room.says(voice(1), 2.5, track=1, sure=False, probability=0.6)
    doubted_s = room.embedded_s
    room.says(voice(1), 10, track=1)
    assert doubted_s > 2 and room.embedded_s == pytest.approx(2 * doubted_s, abs=1)


def test_without_voiceprints_the_place_keeps_the_id():
    room = Room(missing=["voiceprint"])
    left, right = room.says(voice(10), 1, 62), room.says(voice(11), 1, -55)
    assert None not in (left, right) and left != right
    assert (room.says(voice(10), 0.2, 66), room.says(voice(11), 0.2, -50)) == (left, right)


def test_a_name_waits_for_a_print_and_is_not_given_to_the_next_talker_there():
    room = Room()
    assert room.says(voice(1), 2, 70).name == "Ana"
    assert room.says(voice(1), 0.2, 70, pause_s=0.3).name == "Ana"
    assert room.says(voice(10), 0.2, 70) is None
    room.says(voice(10), 4, 70, pause_s=0)
    assert room.identifier.of_voice(room.start_s - 0.1).name is None
    assert room.says(voice(1), 1, 70).name == "Ana"


def test_a_similar_voice_is_not_named_however_long_it_talks():
    assert Room([ANA]).says(voice(1, 0.55), 60).name is None


def test_a_similar_voice_across_the_room_is_another_guest_and_the_same_voice_has_moved():
    room = Room([])
    first = room.says(voice(10), 7, 60)
    assert room.says(voice(10, 0.7), 4, -60, pause_s=3) not in (first, None)
    assert room.says(voice(10), 2, 60) == first == room.says(voice(10), 4, 150, pause_s=4)


def test_a_doubtful_link_does_not_become_a_name_by_going_on_in_one_place():
    room = Room([ANA])
    assert room.says(voice(1), 7, 60).name == "Ana"
    room.watch(3)
    said = [room.says(voice(1, 0.6), 1.5, -60, pause_s=0.3) for _ in range(4)]
    assert not any(each and each.name for each in said)


def test_a_voice_that_fits_two_people_names_neither():
    assert Room([ANA, made_up("Twin", 1, sitting=1)]).says(voice(1), 5).name is None


def test_someone_who_sits_silent_in_view_is_not_the_voice_outside_it():
    room = Room()
    room.watch(1, {1: face(1)})
    outside = room.says(voice(1), 4, 70)
    room.watch(1, {})
    room.says(voice(1), 4, 70)
    assert outside.name is None and room.identifier.of_voice(5.0) == outside


def test_nor_is_she_when_an_earlier_sight_of_her_was_never_joined_with_this_one():
    room = Room()
    registry = room.identifier._registry
    assert room.watch(1, {1: face(1)})[0].name == "Ana"
    earlier = registry.tracks[1].profile
    room.watch(1, {})
    nothing = mock.Mock(return_value={})
    with mock.patch.multiple("whotalks.people.registry", link_log_odds=nothing, join_log_odds=nothing):
        assert room.watch(1, {2: face(1)})[0].name == "Ana"
    assert registry.tracks[2].profile is not earlier
    assert room.says(voice(1), 4, 70, pause_s=0).name is None


@pytest.mark.parametrize(("bearing_deg", "later_s", "name"), [(20, 2, "Ana"), (-70, 2, None)])
def test_less_is_asked_of_whoever_just_left_on_that_side(bearing_deg, later_s, name):
    room = Room()
    room.watch(1, {1: face(1)})
    room.watch(later_s, {})
    assert getattr(room.says(voice(1, 0.5), 3, bearing_deg, pause_s=0), "name", None) == name


@pytest.mark.parametrize(
    ("seeds", "likeness", "name"),
    [((2, 3, 4), 0.62, "Ana"), ((7, 8, 9), 0.62, None), ((2, 3, 4), 0.55, None)],
)
def test_less_is_asked_of_the_one_missing_from_a_household_but_a_stranger_stays_likely(seeds, likeness, name):
    room = Room([ANA, BO, CY, DI])
    room.watch(2, {track: face(seed) for track, seed in enumerate(seeds, 1)})
    assert room.says(voice(1, likeness), 4, 70).name == name


@pytest.mark.parametrize(("pause_s", "bearing_deg", "name"), [(0, 14, "Ana"), (0.5, 14, None), (0, 60, None)])
def test_whoever_walks_out_in_mid_sentence_keeps_her_name(pause_s, bearing_deg, name):
    room = Room()
    room.watch(1, {1: face(1)})
    room.says(voice(1), 2, track=1)
    room.faces = {1: None}
    assert getattr(room.says(voice(1), 0.2, bearing_deg, pause_s=pause_s), "name", None) == name


def test_a_voice_learned_in_view_names_someone_who_was_enrolled_by_a_photo():
    room = Room([replace(ANA, voiceprints=NO_ROWS)])
    room.watch(1, {1: face(1)})
    room.says(voice(1), 6, track=1)
    room.watch(1, {})
    assert room.says(voice(1), 2, 70).name == "Ana"
    assert room.says(voice(10), 4, -70).name is None


@pytest.mark.parametrize("bearing_deg", [None, 30])
def test_someone_who_is_heard_then_seen_then_heard_is_one_person(bearing_deg):
    room = Room([])
    room.says(voice(10), 2.5, bearing_deg)
    room.watch(0.04, {1: face(10)})
    seen = room.says(voice(10), 6, track=1, pause_s=0)
    room.faces = {}
    assert room.says(voice(10), 2, bearing_deg, pause_s=0) == seen == room.identifier.of_voice(2.5)
    assert room.people() == {seen.person}


def test_of_faces_that_appear_together_the_nearest_is_the_one_who_was_heard():
    room = Room([])
    heard = room.says(voice(10), 2.5, 20)
    room.places |= {1: 5, 2: 20}
    farther, nearest = room.watch(0.5, {1: face(9), 2: face(10)})
    assert nearest == heard != farther


def test_two_scraps_of_a_voice_go_to_the_guest_who_had_just_left_before_the_second():
    room = Room([])
    room.says(voice(10), 0.6)
    [guest] = room.watch(30, {1: face(10)})
    room.faces = {}
    room.says(voice(10), 0.6, pause_s=0.5)
    room.watch(1)
    assert room.people() == {guest.person}


def test_someone_else_who_walks_in_is_not_the_voice():
    room = Room([])
    outside = room.says(voice(10), 4)
    room.watch(0.04, {1: face(11)})
    assert room.says(voice(10), 4, pause_s=0) == outside != room.says(voice(11), 4, track=1)


def test_scores_favour_the_talker_and_a_print_never_votes_for_itself():
    room = Room([])
    room.watch(1, {1: face(8), 2: face(9)})
    room.says(voice(8), 0.7, track=1)
    [first] = room.scores
    assert room.identifier.scores(first.voiceprint, [1, 2]).by_track == pytest.approx({1: 0, 2: 0})
    room.says(voice(8), 4, track=1)
    room.says(voice(9), 4, track=2)
    again = room.identifier.scores(first.voiceprint, [1, 2])
    assert again.by_track[1] > 1 and again.by_track[2] < again.unseen == pytest.approx(0)


def test_two_hundred_guests_of_other_days_change_nothing_for_todays():
    def visit(room):
        room.t_s += 86400
        first = room.says(voice(10), 1.6, 60)
        room.says(voice(10), 5, 60, pause_s=0)
        room.t_s += 300
        assert first and room.says(voice(10), 2, -60) == first
        return room.scores[-1].unseen

    fresh, worn = Room([]), Room([])
    for seed in range(100, 300):
        worn.t_s += 4000
        worn.says(voice(seed), 1.6, 0, pause_s=0.1)
    assert len(worn.people()) > 190
    assert visit(worn) > visit(fresh) - 1 > 2


def test_a_guest_of_another_day_is_still_known_by_voice():
    room = Room([])
    first = room.says(voice(10), 7, 60)
    room.t_s += 86400
    assert room.says(voice(10), 5, -60) == first
