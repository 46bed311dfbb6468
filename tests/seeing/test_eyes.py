"""The gaze, on a face of the demo's clip with irises painted in."""

import math

import cv2
import numpy as np
import pytest

from rigs.clip import signals
from whotalks.base.viewpoint import Viewpoint
from whotalks.config.schema import Config
from whotalks.seeing.eyes import EYE_WIDTH_MM, IRIS_AHEAD_MM, gaze_deg
from whotalks.seeing.mesh import EYES, Mesh
from whotalks.seeing.vision_front_end import VisionFrontEnd, VisionRequest


@pytest.fixture(scope="module")
def result(models):
    vision = VisionFrontEnd(models)
    for frame in signals(until_s=1.5, sound=False):
        viewpoint = Viewpoint(Config().camera.optics(frame.size), 0, 0)
        found = vision.process(frame, VisionRequest(viewpoint, talker=1, everything=True))
    return found


def test_only_the_talkers_eyes_are_read(result):
    assert [track.id for track in result.tracks if track.gaze_deg is not None] == [1] and len(
        result.tracks
    ) > 1


def test_closed_eyes_have_no_gaze(result):
    assert gaze_deg(np.full((720, 1280), 150, np.uint8), result.meshes[1]) is None


@pytest.mark.parametrize("turn_deg", [-25, 25])
def test_the_gaze_follows_the_irises(result, turn_deg):
    mesh = result.meshes[1]
    mesh = Mesh((mesh.landmarks - [mesh.head.x, mesh.head.y, 0]) * 400 / mesh.head.width, 1, mesh.face_map)

    def gaze_with(turn_deg):
        gray = np.full((400, 400), 200, np.uint8)
        for left, right in mesh.landmarks[EYES][..., :2]:
            shift = IRIS_AHEAD_MM * math.sin(math.radians(turn_deg)) / EYE_WIDTH_MM
            centre = (left + right) / 2 + shift * (right - left)
            cv2.circle(gray, centre.round().astype(int), round(0.2 * math.dist(left, right)), 40, -1)
        return gaze_deg(gray, mesh)

    assert gaze_with(turn_deg) - gaze_with(0) == pytest.approx(turn_deg, abs=10)
