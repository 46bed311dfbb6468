"""Who the tracks are."""

import gc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rigs.cast import ANA, BO, CY, Room, face, voice
from rigs.people import made_up
from whotalks.people import registry
from whotalks.people.person import Identity
from whotalks.people.profiles import Profile, Trace

IS_ANA = Identity(ANA.id, "Ana")


def names(identities):
    return [each.name for each in identities]


def test_a_clear_face_is_named_at_once_arrives_once_and_then_costs_little():
    room = Room()
    assert room.watch(0.2, {1: face(1)}) == [IS_ANA]
    room.watch(100)
    assert room.faceprints == 2
    assert room.events() == [("arrived", "Ana")] and room.published == {IS_ANA}


def test_a_face_that_is_gone_before_it_shows_life_is_not_named_listed_or_remembered():
    room = Room()
    room.untried = {1}
    [picture] = room.watch(0.12, {1: face(1)})
    assert not (room.faceprints or room.published or room.events())
    room.places[2] = 10
    assert room.watch(1, {2: None}) != [picture]


def test_in_a_large_household_too_a_resident_is_never_listed_as_a_guest_first():
    room = Room([made_up(f"Resident {seed}", seed) for seed in range(1, 8)])
    assert set(room.watch(1, {1: face(1)})) == room.published
    assert room.events() == [("arrived", "Resident 1")]


def test_a_resident_who_comes_in_backwards_is_no_stranger_even_in_hindsight():
    room = Room()
    [guest] = room.watch(6, {1: None})
    room.watch(1, {1: face(1)})
    assert room.events() == [("identified", "Ana"), ("arrived", "Ana")]
    assert room.messages[0].was == guest.person and room.identifier.of_track(1, 2.0) == IS_ANA


def test_a_guest_who_is_recognised_late_does_not_leave_and_arrive_again():
    room = Room()
    room.watch(12, {1: None})
    room.watch(1, {1: face(1)})
    room.watch(6, {})
    assert room.events() == [("arrived", None), ("identified", "Ana"), ("left", "Ana")]


def test_someone_who_is_out_of_view_for_a_few_seconds_has_not_left():
    room = Room()
    room.watch(2, {1: face(1), 3: face(8)})
    room.watch(4, {})
    room.watch(3, {2: None, 4: face(8)})
    room.watch(20, {2: face(1), 4: face(8)})
    assert [kind for kind, _ in room.events() if kind != "identified"] == ["arrived"] * 2


def test_everybody_leaves_when_the_input_ends():
    room = Room()
    room.watch(2, {1: face(1)})
    room.watch(0.04, {})
    room.identifier.finish()
    assert [each.kind for each in room.identifier.events(room.t_s, None)] == ["person_left"]


@pytest.mark.parametrize("next_face", [face(9), face(1, 0.58)], ids=["other", "alike"])
def test_after_a_cut_the_next_person_does_not_keep_the_name(next_face):
    room = Room()
    room.watch(2, {1: face(1)})
    [guest] = room.watch(0.6, {1: next_face}, doubted=[1])
    assert guest.name is None and room.watch(30) == [guest]
    assert sorted(room.events(), key=str) == [("arrived", "Ana"), ("arrived", None), ("left", "Ana")]
    assert [room.identifier.of_track(1, t_s) for t_s in (1.9, 2.1)] == [IS_ANA, guest]


def test_nor_does_a_back_in_other_clothes():
    room = Room()
    room.clothes[1] = np.zeros((6, 3))
    room.watch(2, {1: face(1)})
    room.clothes[1] = np.full((6, 3), 20)
    assert names(room.watch(0.1, {1: None}, doubted=[1])) == [None]


def test_a_cut_to_the_same_person_changes_nothing_that_is_published():
    room = Room()
    for _ in range(10):
        room.watch(2, {1: face(1), 2: face(8)}, doubted=[1, 2])
    assert len(room.published) == 2 and room.events() == [("arrived", "Ana"), ("arrived", None)]


def test_one_badly_fitted_mesh_after_a_cut_does_not_make_a_name_flicker():
    room = Room()
    room.watch(3, {1: face(1)})
    room.watch(0.08, {1: face(9)}, doubted=[1])
    room.watch(2, {1: face(1)})
    assert room.published == {IS_ANA}


@pytest.mark.parametrize("turned", [face(1, 0.2), None], ids=["profile", "back"])
def test_a_guest_who_is_given_a_name_keeps_it_when_her_head_turns(turned):
    room = Room([])
    [guest] = room.watch(3, {1: face(8)})
    room.identifier.set_people([replace(room.identifier.guest(guest.person), name="Rita")])
    room.mesh["yaw_deg"] = 60
    for _ in range(10):
        assert room.watch(3, {1: turned}, doubted=[1]) == [Identity(guest.person, "Rita")]
    assert room.events() == [("arrived", None)]


@pytest.mark.parametrize("known_still_after_s", [0, 3])
def test_a_living_face_takes_the_name_from_a_clearer_photo_and_keeps_it(known_still_after_s):
    room = Room()
    room.watch(2, {1: face(1)})
    room.watch(known_still_after_s + 0.04, {1: face(1), 2: face(1, 0.8)})
    room.still = {1}
    assert names(room.watch(0.5)) == [None, "Ana"]
    for _ in range(4):
        assert names(room.watch(20, {1: face(1), 2: None})) == [None, "Ana"]


def test_a_lookalike_stays_a_guest_with_one_id_however_often_she_is_seen():
    room = Room()
    [guest] = room.watch(0.2, {1: face(1, 0.6)})
    for _ in range(30):
        assert room.watch(5, doubted=[1]) == [guest]
    assert guest.name is None


@pytest.mark.parametrize("fault", [{"width_px": 12}, {"yaw_deg": -70}])
def test_a_smudge_or_a_profile_is_not_named(fault):
    room = Room()
    room.mesh |= fault
    assert names(room.watch(5, {1: face(1)})) == [None]


def test_a_face_that_fits_two_enrolled_people_gets_neither_name():
    assert names(Room([ANA, made_up("Twin", 1, sitting=1)]).watch(5, {1: face(1)})) == [None]


@pytest.mark.parametrize(("talker", "name"), [(voice(1), "Ana"), (voice(9), None)])
def test_a_covered_face_is_named_together_with_its_voice_and_keeps_the_name(talker, name):
    room = Room()
    room.mesh["length"] = 11
    assert names(room.watch(5, {1: face(1, 0.55)})) == [None]
    assert room.says(talker, 6, track=1).name == name
    assert names(room.watch(70, doubted=[1])) == [name]


def test_so_does_one_that_is_too_covered_to_be_like_her_enrolment_while_she_is_silent():
    room = Room()
    room.mesh["length"] = 10
    room.watch(2, {1: face(1, 0.45)})
    assert room.says(voice(1), 10, track=1) == IS_ANA
    assert [room.watch(15, doubted=[1]) for _ in range(4)] == [[IS_ANA]] * 4


def test_someone_who_comes_back_beside_her_photo_is_known_by_her_earlier_visit():
    room = Room()
    room.still, room.places = {9}, {9: -25, 2: 10}
    room.watch(2, {1: face(1, 0.6)})
    room.says(voice(1), 10, track=1)
    room.watch(8, {9: face(1), 1: face(1, 0.6)})
    room.watch(5, {9: face(1)})
    assert names(room.watch(10, {9: face(1), 2: face(1, 0.6)})) == [None, "Ana"]


@pytest.mark.parametrize(("seed", "other_seed", "people"), [(1, 1, 1), (9, 9, 1), (9, 10, 2), (1, 2, 2)])
def test_a_reflection_proves_to_be_its_person_but_a_neighbour_who_chants_along_does_not(
    seed, other_seed, people
):
    room = Room()
    room.watch(3, {1: face(seed, 0.9), 2: face(other_seed)})
    assert len(room.people()) == 2
    room.originals = {2: 1}
    [real] = room.watch(1, {1: face(seed, 0.9)})
    assert len(room.people()) == people and real.name == ("Ana" if seed == 1 else None)
    assert (room.identifier.of_track(2, 1.0) == real) == (people == 1)


def test_a_doubt_does_not_put_off_the_faceprint_of_a_face_that_is_nearly_named():
    room = Room()
    room.mesh["length"] = 11
    assert names(room.watch(2, {1: face(1, 0.55)})) == [None]
    room.mesh["length"] = 13
    assert names(room.watch(1, {1: face(1)}, doubted=[1])) == ["Ana"]


def test_a_hoarse_voice_does_not_cost_a_face_its_name():
    room = Room()
    room.watch(1, {1: face(1)})
    assert room.says(voice(9), 10, track=1) == IS_ANA


def test_guests_get_their_own_ids_back():
    room = Room()
    first = room.watch(3, {1: face(8), 2: face(9)})
    *back, newcomer = room.watch(1, {4: face(8), 3: face(9), 5: face(8, 0.6)})
    assert back == first and newcomer not in first


def test_a_lookalike_does_not_inherit_an_absent_guests_id():
    room = Room()
    first = room.watch(3, {1: face(8)})
    room.watch(60, {})
    assert room.watch(30, {2: face(8, 0.6)}) != first


@pytest.mark.parametrize(("away_s", "place_deg", "same"), [(1, 12, True), (1, 90, False), (70, 12, False)])
def test_a_back_is_taken_for_a_guest_only_where_and_when_they_are_expected(away_s, place_deg, same):
    room = Room([])
    first = room.watch(3, {1: face(8)})
    room.watch(away_s, {})
    room.places[2] = place_deg
    assert (room.watch(0.5, {2: None}) == first) is same


def test_guests_are_known_by_their_clothes_until_a_face_says_otherwise():
    room = Room([])
    room.clothes = dict.fromkeys([1, 4], np.zeros((6, 3))) | dict.fromkeys([2, 3], np.full((6, 3), 10))
    first = room.watch(3, {1: face(8), 2: face(9)})
    room.watch(3, {})
    assert room.watch(1, {4: None, 3: None}) == first
    kept, stranger = room.watch(1, {4: face(8), 3: face(7)})
    assert kept == first[0] and stranger not in first


@pytest.mark.parametrize(("seed", "missing", "same"), [(8, True, True), (8, False, False), (1, True, False)])
def test_a_back_in_other_light_is_the_guest_who_was_lost_inside_the_picture(seed, missing, same):
    room = Room()
    room.clothes = {1: np.zeros((6, 3)), 2: np.full((6, 3), 20)}
    first = room.watch(3, {1: face(seed)})
    room.missing = {1} if missing else set()
    room.watch(1, {1: None})
    room.watch(2, {})
    assert (room.watch(1, {2: None}) == first) is same
    assert room.watch(1, {2: face(9)}) != first


def test_a_guest_who_came_back_keeps_his_id_when_the_light_on_his_clothes_changes():
    room = Room([])
    room.clothes = dict.fromkeys([1, 2], np.zeros((6, 3)))
    first = room.watch(3, {1: face(8)})
    room.watch(2, {})
    assert room.watch(1, {2: None}) == first
    room.clothes[2] = np.full((6, 3), 20)
    assert room.watch(6) == first


def test_a_guest_keeps_his_id_when_a_few_words_of_his_were_taken_for_a_voice_out_of_sight():
    people = registry.Registry(np.random.default_rng(0))
    seen = people.begin(1, 0.0, 10.0)
    (his := seen.profile).add(Trace(his, None, 1.0, 1.2, None, None))
    seen.end_s = 5.0
    people.decide(seen)
    assert seen.profile is his


def test_a_guest_who_is_heard_out_of_sight_is_still_known_by_his_place_and_clothes():
    room = Room([])
    room.clothes, room.places = dict.fromkeys([1, 2], np.zeros((6, 3))), {2: 10}
    room.watch(2, {1: face(8)})
    guest = room.says(voice(8), 3, track=1)
    room.faces = {}
    assert {room.says(voice(8), 1, pause_s=0.3) for _ in range(5)} == {guest}
    assert room.watch(1, {2: None}) == [guest]


def test_place_and_clothes_alone_give_no_name():
    room = Room()
    room.clothes, room.places = dict.fromkeys([1, 2], np.zeros((6, 3))), {2: 10}
    room.watch(2, {1: face(1)})
    assert names(room.watch(5, {2: None})) == [None]


def test_a_back_that_was_only_guessed_to_be_a_guest_shows_the_name_that_the_user_gives_it():
    room = Room([])
    [guest] = room.watch(2, {1: face(9)})
    room.watch(3, {})
    room.places[2] = 10
    assert room.watch(1, {2: None}) == [guest]
    room.identifier.set_people([replace(room.identifier.guest(guest.person), name="Rita")])
    assert names(room.watch(3)) == ["Rita"]


def test_guests_of_two_recordings_differ_even_with_one_seed():
    one, other = Room(), Room()
    other.places[1] = 10.3
    assert one.watch(1, {1: face(8)}) == Room().watch(1, {1: face(8)}) != other.watch(1, {1: face(8)})


@pytest.mark.parametrize("seeds", [(1, 2), (1, 9), (8, 9)])
@pytest.mark.parametrize("noticed", [True, False])
def test_tracks_that_swapped_are_put_right(seeds, noticed):
    room, (one, other) = Room(), map(face, seeds)
    before = room.watch(6, {1: one, 2: other})
    assert room.watch(1 if noticed else 62, {2: one, 1: other}, doubted=[1, 2] * noticed) == before
    assert len(room.people()) == 2


def test_a_name_moves_from_a_track_that_no_longer_shows_a_face():
    room = Room()
    room.watch(3, {1: face(1)})
    assert names(room.watch(1, {1: None, 2: face(1)})) == [None, "Ana"]


def test_twins_side_by_side_are_two_guests_and_naming_one_names_only_that_one():
    room, twins = Room([]), {1: face(8), 2: face(8, 0.9)}
    first, second = room.watch(5, twins)
    assert first != second
    room.identifier.set_people([replace(room.identifier.guest(second.person), name="Ana")])
    for faces in [twins] * 10 + [twins | {2: None}] * 10:
        assert room.watch(7, faces) == [first, Identity(second.person, "Ana")]


def test_a_name_goes_to_the_better_of_two_faces():
    room = Room()
    room.watch(2, {1: face(1, 0.8)})
    assert names(room.watch(2, {1: face(1, 0.8), 2: face(1)})) == [None, "Ana"]


def test_a_doubled_track_gets_the_name_when_the_first_ends():
    room = Room()
    both = names(room.watch(15, {1: face(1), 2: face(1)}))
    assert both.count("Ana") == 1
    assert room.watch(0.3, {1 + both.index(None): face(1)}) == [IS_ANA]


def test_enrolling_renaming_and_forgetting_take_effect():
    room = Room([])
    [guest] = room.watch(2, {1: face(1)})
    room.identifier.set_people([ANA])
    assert room.watch(0.04) == [IS_ANA]
    room.identifier.set_people([made_up("Anna", 1)])
    assert room.identifier.of_track(1) == Identity(ANA.id, "Anna")
    room.identifier.set_people([])
    stranger = room.identifier.of_track(1)
    assert stranger.name is None and stranger != guest
    assert not any(room.identifier.guest(each) for each in (ANA.id, guest.person, stranger.person))
    assert room.watch(0.4) == [stranger] and room.identifier.guest(stranger.person)


def test_forgetting_one_person_changes_nobody_else_and_leaves_nothing_of_her():
    room = Room([ANA, BO, CY])
    earlier = room.says(voice(1), 4, 80).person
    _, *neighbours = room.watch(2, {1: face(1), 2: face(1, 0.6), 3: face(3)})
    room.says(voice(1), 3, track=1)
    unseen = [(room.says(voice(seed), 3, place), room.t_s - 1) for seed, place in ((2, 70), (9, -60))]
    room.watch(1, {2: face(1, 0.6), 3: face(3)})
    room.identifier.set_people([BO, CY])
    assert room.watch(0.1) == neighbours
    assert [room.identifier.of_voice(t_s) for _, t_s in unseen] == [each for each, _ in unseen]
    assert room.says(voice(9), 1, -60) == unseen[1][0]
    assert room.identifier.of_track(1).name is None
    hers = [each for each in room.scores if each.end_s < 7]
    assert all(room.identifier.scores(each.voiceprint, []).unseen < 0.5 for each in hers)
    assert room.says(voice(1), 4, 80).person not in (earlier, ANA.id)


def test_a_slowly_changing_face_cannot_drag_a_name_along():
    room = Room()
    for likeness in np.linspace(1, 0.2, 15):
        room.watch(1, {1: face(1, likeness)}, doubted=[1])
    assert room.identifier.of_track(1).name is None
    assert room.watch(1, {2: face(1)}) == [IS_ANA]


def test_memory_is_bounded_and_spares_those_in_view(monkeypatch):
    monkeypatch.setattr(registry, "MOST_PROFILES", 12)
    monkeypatch.setattr("whotalks.pipeline.identifier.HISTORY_S", 2)

    def kept():
        gc.collect()
        return sum(type(each) in (Trace, Profile) for each in gc.get_objects())

    room, guests, before = Room([]), [], kept()
    [sitter] = room.watch(1, {1: face(9)})
    for track in range(2, 200):
        room.places[track] = 30
        guests += room.watch(0.4, {1: face(9), track: face(100 + track)}, doubted=[1])[1:]
        room.says(voice(track), 0.6, -70, pause_s=0)
    assert len({*guests}) > 150 and room.identifier.of_track(1) == sitter
    room.scores.clear()
    assert kept() - before < 80


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.integers(1, 3),
            st.sampled_from([1, 2, 8, 9, None, "doubt", "leave", "talk", "unseen", "forget"]),
        ),
        max_size=30,
    )
)
def test_no_id_is_ever_on_two_tracks_and_whoever_arrives_leaves(events):
    room, faces = Room(whole_file=True), {}
    for track, event in events:
        if event == "leave":
            faces.pop(track, None)
        elif event == "forget":
            room.identifier.set_people([ANA, BO][: track - 1])
        elif event in ("talk", "unseen"):
            room.says(
                voice(track), 1.2, track=track if track in faces and event == "talk" else None, pause_s=0.2
            )
        elif event != "doubt":
            faces[track] = event and face(event)
        identities = room.watch(0.4, faces, doubted=[track] * (event == "doubt"))
        assert len({each.person for each in identities}) == len(faces)
    room.watch(0.04, {})
    room.identifier.finish()
    present = set()
    for each in room.messages + room.identifier.events(room.t_s, None):
        if each.kind == "person_left":
            present.remove(each.person)
        elif each.kind == "person_arrived" or each.was in present:
            present = present - {each.was} | {each.person}
    assert not present
