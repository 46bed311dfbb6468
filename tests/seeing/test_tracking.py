"""The real models and tracker, on people from the demo's clip who move, hide, shrink and freeze."""

import cv2
import numpy as np
import pytest

from rigs.head import BOARD_PX, FPS, talker
from whotalks.base.frames import BgrFrame
from whotalks.base.lens import Lens
from whotalks.base.viewpoint import Viewpoint
from whotalks.seeing.vision_front_end import VisionFrontEnd, VisionRequest

SIZE = (1280, 720)


def picture(t_s, *people, posters=(), wall=(205, 218, 225)):
    """Each person is a number, where their face is, and their scale; later ones are nearer."""
    pixels = np.full((SIZE[1], SIZE[0], 3), wall, np.uint8)
    for moment_s, (number, x, scale) in [*((0, each) for each in posters), *((t_s, each) for each in people)]:
        boards = talker(number)[0]
        there_and_back = abs((round(moment_s * FPS) + len(boards)) % (2 * len(boards) - 2) - len(boards) + 1)
        to_picture = np.array(
            [[scale, 0, x - scale * (BOARD_PX[0] - 80)], [0, scale, 300.0 - scale * BOARD_PX[1]]]
        )
        cv2.warpAffine(
            boards[there_and_back][:, 80:-80], to_picture, SIZE, pixels, borderMode=cv2.BORDER_TRANSPARENT
        )
    return BgrFrame(t_s, pixels)


def results(models, frames, **request):
    vision = VisionFrontEnd(models)
    return [
        vision.process(frame, VisionRequest(Viewpoint(Lens(frame.size, 66)), **request)) for frame in frames
    ]


def places(result):
    return {track.id: track.head.centre[0] for track in result.tracks if track.alive}


def times(until_s, step_s=0.12):
    return np.arange(0, until_s, step_s).tolist()


@pytest.mark.parametrize(
    ("x", "scale"), [(1100, 0.32), (640, 5), (0, 1.2), (1280, 1.2)], ids=["far", "near", "left", "right"]
)
def test_a_far_near_or_halved_face_is_found_within_a_second(models, x, scale):
    found = results(models, (picture(t_s, (1, x, scale)) for t_s in times(1)))
    assert list(places(found[-1]).values()) == pytest.approx([x], abs=20 * scale)
    assert found[-1].tracks[0].face_visible


def test_two_who_cross_keep_their_tracks_and_are_doubted(models):
    found = results(
        models, (picture(t, (0, 340 + 100 * t, 0.6), (1, 940 - 100 * t, 0.9)) for t in times(6, 0.08))
    )
    before, after = places(found[10]), places(found[-1])
    far, near = sorted(before, key=before.get)
    assert after == pytest.approx({far: 932, near: 348}, abs=15)
    assert set().union(*(result.doubted for result in found)) == {far, near}


def test_someone_who_appears_right_beside_another_head_gets_a_track(models):
    frames = (picture(t_s, *[(0, 760, 0.9)] * (t_s > 1), (1, 600, 1)) for t_s in times(2.2))
    assert sorted(places(results(models, frames)[-1]).values()) == pytest.approx([600, 760], abs=15)


def test_a_track_outlasts_a_short_absence_and_ends_after_a_long_one(models):
    def frame(t_s):
        return picture(t_s, *([] if 1 < t_s < 2.5 or t_s > 4 else [(2, 600, 0.8)]))

    found = results(models, map(frame, times(8, 0.2)))
    assert places(found[4]).keys() == places(found[10]).keys() == places(found[19]).keys() != set()
    assert not found[10].tracks[0].face_visible and found[19].tracks[0].face_visible
    assert not found[-1].tracks


@pytest.mark.parametrize("back_at_x", [600, 1000], ids=["in place", "elsewhere"])
def test_someone_who_is_gone_for_some_seconds_gets_their_track_back(models, back_at_x):
    def frame(t_s):
        return picture(t_s, *([] if 1 < t_s < 7 else [(2, 600 if t_s < 7 else back_at_x, 0.8)]))

    found = results(models, map(frame, times(8.5, 0.25)))
    assert not found[24].tracks
    assert places(found[-1]) == pytest.approx(dict.fromkeys(places(found[3]), back_at_x), abs=15) != {}


def test_faces_are_reported_at_once_after_the_start_and_a_cut_and_soon_known_to_live(models):
    def frame(t_s):
        if t_s < 1:
            return picture(t_s + 0.5, (0, 300, 1), (1, 900, 1))
        return picture(t_s, (2, 640, 1.5), wall=(40, 30, 30))

    found = results(models, map(frame, times(1.4)))
    assert len(found[0].tracks) == len(places(found[2])) == 2 and not places(found[0])
    assert list(places(found[-1]).values()) == pytest.approx([640], abs=30)
    assert not places(found[-1]).keys() & places(found[2]).keys()


def test_a_reflection_is_no_second_person_but_a_neighbour_who_also_talks_is(models):
    def frame(t_s):
        room = picture(t_s, (0, 200, 1), (1, 600, 1)).pixels
        glass = picture(t_s, (1, 220, 0.8)).pixels[:, ::-1]
        room[:, 850:] = glass[:, 850:] // 2 + 60
        return BgrFrame(t_s, room)

    found = results(models, map(frame, times(5, 0.08)), lips=frozenset({1, 2, 3}))
    assert max(len(result.tracks) for result in found) == 3
    assert sorted(places(found[-1]).values()) == pytest.approx([200, 600], abs=20)
    [original] = found[-1].originals.values()
    assert places(found[-1])[original] == pytest.approx(600, abs=20)


@pytest.mark.parametrize("lean_deg", [-65, 45])
def test_someone_who_reclines_is_followed_and_the_camera_is_not_blamed(models, lean_deg):
    lean = cv2.getRotationMatrix2D((700, 300), lean_deg, 1)

    def frame(t_s):
        pixels = picture(t_s, (1, 700, 1.2)).pixels
        return BgrFrame(t_s, cv2.warpAffine(pixels, lean, SIZE, borderMode=cv2.BORDER_REPLICATE))

    found = results(models, map(frame, times(3, 0.2)))
    assert list(places(found[-1]).values()) == pytest.approx([700], abs=30)
    assert found[-1].tracks[0].face_visible and not any(result.rotation_deg for result in found)


def test_a_still_room_costs_next_to_nothing(models):
    found = results(models, (picture(t_s, (0, 300, 1), posters=[(1, 900, 1)]) for t_s in times(12, 0.32)))
    assert found[0].cost_ms > 10 and sum(result.cost_ms for result in found[7:]) < 20


def test_someone_keeps_their_track_while_the_camera_turns_away_and_back(models):
    vision, lens, found = VisionFrontEnd(models), Lens(SIZE, 66), []
    for t_s in times(5):
        pan_deg = float(np.interp(t_s, [1, 2, 3, 4], [0, 50, 50, 0]))
        viewpoint = Viewpoint(lens, pan_deg)
        frame = picture(t_s, (1, viewpoint.pixel(5, 0)[0], 1))
        found.append(vision.process(frame, VisionRequest(viewpoint, turning=1 < t_s < 2.2 or 3 < t_s < 4.2)))
    tracks = [result.tracks for result in found[6:]]
    assert {tuple(track.id for track in each) for each in tracks} == {(1,)}
    assert [each[0].room_bearing_deg for each in tracks] == pytest.approx([5] * len(tracks), abs=2)
    assert not found[21].tracks[0].in_view and found[-1].tracks[0].face_visible


def test_another_face_in_the_same_place_is_doubted_at_once(models):
    found = results(models, (picture(t_s, (0 if t_s < 2 else 2, 600, 1)) for t_s in times(3, 0.3)))
    assert [result.t_s for result in found if result.doubted] == pytest.approx([2.1])


def test_so_is_one_that_follows_a_moment_with_no_face(models):
    def frame(t_s):
        return picture(t_s) if 2 < t_s < 2.1 else picture(t_s, (0 if t_s < 2 else 2, 600, 1))

    found = results(models, map(frame, times(2.4)))
    assert found[-1].tracks[0].face_visible and any(result.doubted for result in found)


def test_a_poster_is_nobody_and_a_jump_in_brightness_changes_nothing(models):
    rng = np.random.default_rng(0)
    grains = rng.normal(0, 6, (5, SIZE[1], SIZE[0], 1)).astype(np.float32)

    def frame(t_s):
        pixels = picture(t_s, (1, 900, 1), posters=[(0, 300, 0.8)]).pixels
        lit = pixels + grains[round(t_s / 0.2) % 5] + (25 if t_s % 2 < 1 else -50)
        return BgrFrame(t_s, lit.clip(0, 255).astype(np.uint8))

    found = results(models, map(frame, times(5, 0.2)))
    assert all(list(places(result).values()) == pytest.approx([900], abs=15) for result in found[5:])
    assert not any(result.doubted or min(places(result).values(), default=900) < 800 for result in found)


def test_a_poster_stays_nobody_while_the_camera_shakes(models):
    rng = np.random.default_rng(0)
    wall = cv2.resize(rng.integers(90, 230, (24, 40, 3), np.uint8), SIZE, interpolation=cv2.INTER_NEAREST)
    room = picture(0, posters=[(0, 500, 1)], wall=wall).pixels

    def frame(t_s):
        shake = np.array([[1, 0, 4 * np.sin(9 * t_s)], [0, 1, 3 * np.sin(5 * t_s)]])
        return BgrFrame(t_s, cv2.warpAffine(room, shake, SIZE, borderMode=cv2.BORDER_REPLICATE))

    assert not any(places(result) for result in results(models, map(frame, times(3))))


def test_someone_who_passes_a_poster_does_not_bring_it_to_life(models):
    frames = (picture(t, (1, 1200 - 130 * t, 1.2), posters=[(0, 500, 0.7)]) for t in times(8.5))
    found = results(models, frames)
    assert len({number for result in found for number in places(result)}) == 1
    assert list(places(found[-1]).values()) == pytest.approx([108], abs=25)


def test_a_photo_that_is_put_down_stops_being_a_person(models):
    found = results(models, (picture(t, posters=[(0, 500 + 30 * min(t, 0.8), 1)]) for t in times(10, 0.4)))
    assert found[2].tracks and any(track.still for result in found for track in result.tracks)
    assert not found[-1].tracks


@pytest.mark.parametrize("turn_deg", [0, 90, 180, 270])
def test_a_turned_camera_is_noticed(models, turn_deg):
    def frame(t_s):
        return BgrFrame(
            t_s, np.ascontiguousarray(np.rot90(picture(t_s, (1, 700, 1.2)).pixels, turn_deg // 90))
        )

    assert results(models, map(frame, times(4.5, 0.3)))[-1].rotation_deg == turn_deg
