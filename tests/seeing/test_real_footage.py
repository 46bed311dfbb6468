"""Tracking on real people: in profile, from behind, cropped, crossing, and beside lookalike things."""

import numpy as np
import pytest

from rigs.tracking import score_real, score_walkers, track


def test_those_in_profile_are_found_and_told_from_those_who_face_the_camera(models, shared):
    path = shared / "real/talk_011.mkv"
    results, _ = track(models, path, until_s=3)
    score = score_real(results, path)
    assert (score.recall, score.phantoms, score.switches) == (1, 0, 0)
    left, middle, right = sorted(results[-1].tracks, key=lambda each: each.head.x)
    assert middle.facing_deg < 35 < 60 < min(left.facing_deg, right.facing_deg)
    assert not left.face_visible and left.mouth[0] > 0.15 and right.mouth[0] < -0.15
    assert left.yaw_deg > 50 and right.yaw_deg < -50 and abs(middle.yaw_deg) < 30


@pytest.mark.parametrize(
    ("clip", "people"),
    [
        ("real/talk_021.mkv", 2),
        ("real/talk_025.mkv", 3),
        ("data/conversations/avobjects_panel.mp4", 4),
        ("data/conversations/revise_1.mp4", 2),
        ("data/not_speaking/bird.mkv", 2),
    ],
    ids=["a hand", "mannequins and still listeners", "a news graphic", "a cropped head", "half a face"],
)
def test_everyone_and_nothing_else_has_a_track_within_a_second(models, shared, clip, people):
    results, _ = track(models, shared / clip, until_s=3.5)
    assert {len(result.tracks) for result in results if result.t_s > results[0].t_s + 1} == {people}
    assert len({each.id for result in results for each in result.tracks if each.alive}) == people


def test_a_hand_that_face_mesh_takes_for_a_face_is_nobody(models, shared):
    results, _ = track(models, shared / "real/talk_053.mkv", from_s=5, until_s=9)
    assert len({each.id for result in results for each in result.tracks}) == 3


def test_two_men_who_walk_and_cross_keep_their_tracks(models, shared):
    path = shared / "data/conversations/av163_seq30_cam1.mp4"
    results, _ = track(models, path, from_s=4.5, until_s=10.5)
    score = score_walkers(results, path)
    assert (score.recall, score.phantoms, score.switches) == (1, 0, 0)


def test_someone_with_their_back_to_the_camera_is_tracked(models, shared):
    results, _ = track(models, shared / "data/not_speaking/one-by-one-person-detection.mp4", 33, 40)
    heads = [each.head.centre for result in results for each in result.tracks]
    [last] = results[-1].tracks
    assert not last.face_visible and np.abs(np.subtract(heads, (470, 40))).max() < 30
    assert min(each.facing_deg or 180 for result in results for each in result.tracks) > 50
    assert {each.id for result in results if result.t_s > 34 for each in result.tracks} == {last.id}
