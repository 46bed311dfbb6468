"""The optical flow of a mouth, on a texture whose true motion is known."""

import cv2
import numpy as np
import pytest

from whotalks.seeing.flow_kernel import flow
from whotalks.seeing.lip_flow import LipFlow

HEAD_PX, MOUTH_PX = 100, complex(100, 100)
NOISE = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 1, (200, 200)), (0, 0), 4)
SKIN = (128 + 30 * NOISE / NOISE.std()).astype(np.float32)
Y, X = np.mgrid[:200, :200].astype(np.float32)


def face(across_px=0, down_px=0, jaw_px=0, roll_deg=0):
    """All below the mouth drops with the jaw."""
    moved = cv2.remap(
        SKIN, X - across_px, Y - down_px - jaw_px * (Y > 100).astype(np.float32), cv2.INTER_LINEAR
    )
    return cv2.warpAffine(moved, cv2.getRotationMatrix2D((100, 100), -roll_deg, 1), (200, 200)).astype(
        np.uint8
    )


def opened(before, after, roll_deg=0, heads_px=(HEAD_PX, HEAD_PX), apart_s=0.08):
    lips, pose = LipFlow(), {"roll_rad": np.radians(roll_deg), "yaw_rad": 0}
    assert lips.step(0, before, MOUTH_PX, heads_px[0], **pose) is None
    step = lips.step(apart_s, after, MOUTH_PX, heads_px[1], **pose)
    return step and step.opened_heads


@pytest.mark.parametrize("shift", [(0.3, -0.4), (-2.5, 1), (3, 3)])
def test_each_window_finds_a_shift_of_the_whole(shift):
    moved = cv2.remap(SKIN, X - shift[0], Y - shift[1], cv2.INTER_CUBIC)
    points = np.array([[20, 20], [8, 30], [38, 1]], np.float32)
    shifts = flow(SKIN[80:120, 80:120].copy(), moved[80:120, 80:120].copy(), points, 6, 3)
    np.testing.assert_allclose(shifts, [shift] * 3, atol=0.15)


def test_a_blank_patch_has_no_flow_and_patches_of_two_sizes_are_refused():
    blank, points = np.zeros((40, 40), np.float32), np.array([[20, 20], [-50, 900]], np.float32)
    assert not flow(blank, blank, points, 6, 3).any()
    with pytest.raises(ValueError, match="differ in size"):
        flow(blank, blank[:20], points, 6, 3)


@pytest.mark.parametrize("roll_deg", [0, 60])
def test_a_jaw_that_drops_opens_the_mouth_however_the_head_leans(roll_deg):
    shut, ajar = face(roll_deg=roll_deg), face(jaw_px=2, roll_deg=roll_deg)
    assert opened(shut, ajar, roll_deg) == pytest.approx(0.05, abs=0.015)
    assert opened(ajar, shut, roll_deg) == pytest.approx(-0.05, abs=0.015)


def test_a_head_that_moves_or_is_measured_anew_does_not_open_its_mouth():
    assert abs(opened(face(), face(across_px=5, down_px=-4))) < 0.004
    assert opened(face(), face(), heads_px=(HEAD_PX, 1.3 * HEAD_PX)) == 0


@pytest.mark.parametrize("apart_s", [0.02, 1])
def test_frames_that_are_too_near_or_too_far_apart_give_no_step(apart_s):
    assert opened(face(), face(jaw_px=2), apart_s=apart_s) is None
