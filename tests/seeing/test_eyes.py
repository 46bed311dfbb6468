"""The gaze, on a face of the demo's clip with irises painted in."""

import math

import cv2
import numpy as np
import pytest

from rigs.clip import signals
from whotalks.base.viewpoint import Viewpoint
from whotalks.config.schema import Config
from whotalks.seeing.eyes import EYE_WIDTH_MM, IRIS_AHEAD_MM, Eyes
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


@pytest.fixture
def mesh(result):
    mesh = result.meshes[1]
    return Mesh((mesh.landmarks - [mesh.head.x, mesh.head.y, 0]) * 400 / mesh.head.width, 1, mesh.face_map)


def painted(mesh, turn_deg, iris_level):
    gray = np.full((400, 400), 200, np.uint8)
    for left, right in mesh.landmarks[EYES][..., :2]:
        shift = IRIS_AHEAD_MM * math.sin(math.radians(turn_deg)) / EYE_WIDTH_MM
        centre = (left + right) / 2 + shift * (right - left)
        cv2.circle(gray, centre.round().astype(int), round(0.2 * math.dist(left, right)), iris_level, -1)
    return gray


@pytest.mark.parametrize(("turn_deg", "iris_level"), [(-25, 40), (25, 40), (25, 175)])
def test_the_gaze_follows_the_irises_also_in_a_hazy_picture(mesh, turn_deg, iris_level):
    eyes = Eyes()
    ahead_deg, aside_deg = (eyes.gaze_deg(painted(mesh, each, iris_level), mesh) for each in (0, turn_deg))
    assert aside_deg - ahead_deg == pytest.approx(turn_deg, abs=10)


def test_a_blink_has_no_gaze(mesh):
    eyes = Eyes()
    gazes_deg = [eyes.gaze_deg(painted(mesh, 0, level), mesh) for level in (40, 160, 40)]
    assert [each is None for each in gazes_deg] == [False, True, False]
