"""The converted networks must give what the publishers' files give, or stored people would not match."""

import cv2
import numpy as np
import pytest

from rigs.clip import signals
from rigs.demo_truth import CLIP, TURNS
from rigs.reference import session
from rigs.scene import sound_of
from whotalks.base.signals import RATE_HZ
from whotalks.enrolment.portraits import Portraits
from whotalks.people.embeddings import FACE_POINTS, Faceprints, Voiceprints, _alignment, _filterbanks, unit


def test_sface_agrees_with_opencv(models):
    published = cv2.dnn.readNetFromONNX(str(models.path("faceprint")))
    faces = Portraits(models).foreground(next(signals(sound=False)))
    assert len(faces) == 3
    for face in faces:
        aligned = face.frame.rgb(_alignment(face.mesh.five_points), (112, 112))
        published.setInput(aligned.transpose(2, 0, 1)[None].astype(np.float32, order="C"), "data")
        assert Faceprints(models).of(face.frame, face.mesh) @ unit(published.forward()[0]) > 0.995


@pytest.mark.parametrize("squeeze", [1.0, 0.7])
def test_the_eyes_land_where_sface_expects_them_also_when_a_mask_squeezes_the_mesh(squeeze):
    eyes_y = FACE_POINTS[:2].imag.mean()
    squeezed = FACE_POINTS.real + 1j * (
        eyes_y + (FACE_POINTS.imag - eyes_y) * [1, 1, squeeze, squeeze, squeeze]
    )
    seen = squeezed * (0.6 + 0.2j) + (300 + 90j)
    points = np.c_[seen.real, seen.imag]
    aligned = np.c_[points, np.ones(5)] @ _alignment(points).T @ [1, 1j]
    assert aligned[:2] == pytest.approx(FACE_POINTS[:2], abs=0.01)


@pytest.mark.parametrize("eye", [0, 1])
@pytest.mark.parametrize("widening", [0.8, 1.25])
def test_half_a_face_is_aligned_alike_wherever_the_pictures_side_mirrors_it(eye, widening):
    seen = FACE_POINTS[eye].real + (FACE_POINTS.real - FACE_POINTS[eye].real) * widening
    alignment = _alignment(np.c_[seen, FACE_POINTS.imag], only_eye=eye)
    assert alignment[:, :2] == pytest.approx(np.eye(2), abs=0.01)
    assert alignment[:, 2] == pytest.approx([0, 0], abs=0.2)


def test_campplus_agrees_with_onnxruntime_at_every_length(models):
    published, speech = session(models.path("voiceprint")), sound_of(CLIP)[:, 0]
    for seconds in (1.0, 0.51, 2.0, 3.5, 1.0):
        piece = speech[round(TURNS[1].start_s * RATE_HZ) :][: round(seconds * RATE_HZ)]
        banks = _filterbanks(piece)
        [[expected]] = published.run(None, {"x": (banks - banks.mean(axis=0))[None]})
        found = Voiceprints(models).of(piece)
        # Some exports end in a ReLU that the publisher's network does not have.
        found = unit(found.clip(0)) if expected.min() >= 0 else found
        assert found @ unit(expected) == pytest.approx(1, abs=0.01)
