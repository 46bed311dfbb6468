"""Where the eyes point, from where the dark iris lies between the corners of each eye."""

import math

import cv2
import numpy as np

from whotalks.base.arrays import Floats, Pixels
from whotalks.seeing.mesh import Mesh

# An adult's eye: from corner to corner, from the eyeball's centre to the iris, and from that centre to the
# line between the corners.
EYE_WIDTH_MM, IRIS_AHEAD_MM, CORNERS_AHEAD_MM = 28, 12, 9
# Eyes with this share of their usual contrast are closed. Raising it skips more blinks, and more open eyes.
BLINK_PERCENT = 65
# Each eye's upper and lower lid in the mesh, from the picture's left to its right.
_LIDS = np.array(
    [
        [[33, 246, 161, 160, 159, 158, 157, 173, 133], [33, 7, 163, 144, 145, 153, 154, 155, 133]],
        [[362, 398, 384, 385, 386, 387, 388, 466, 263], [362, 382, 381, 380, 374, 373, 390, 249, 263]],
    ]
).reshape(2, -1)
# The eye is sampled on a grid that keeps clear of the corners' shadows and the upper lashes.
_ALONG = np.array([np.interp(np.linspace(2, 6, 12), range(9), each) for each in np.eye(9)]).T
_DOWN = np.array([[3, 2], [2, 3], [1, 4]]) / 5
_GRID = np.kron(_DOWN, _ALONG).astype(np.float32)


class Eyes:
    """One person's. Haze and small faces flatten any eye, so a blink is known only against their own."""

    def __init__(self) -> None:
        self._usual_contrast = 0.0

    def gaze_deg(self, gray: Pixels, mesh: Mesh) -> float | None:
        """From the line to the camera, positive toward the picture's right. None in a blink."""
        lids = mesh.landmarks[_LIDS].astype(np.float32)
        grid = _GRID @ lids[..., :2]
        samples = cv2.remap(gray, grid[..., 0], grid[..., 1], cv2.INTER_LINEAR)
        levels = samples.reshape(2, len(_DOWN), -1).sum(axis=1, dtype=np.float32)
        darkness = levels.max(axis=1, keepdims=True) - levels
        contrast = float(darkness.max(axis=1).sum())
        usual = self._usual_contrast or contrast
        self._usual_contrast = (usual + contrast) / 2
        if 100 * contrast <= BLINK_PERCENT * usual:
            return None
        weights = darkness**4 + 1
        irises = np.einsum("ec,ecx->ex", weights / weights.sum(axis=1, keepdims=True), grid[:, : len(_ALONG)])
        return _gaze_deg(irises, lids[:, 0], lids[:, 8], mesh)


def _gaze_deg(irises: Floats, left: Floats, right: Floats, mesh: Mesh) -> float:
    """`left` and `right` are the corners of both eyes."""
    offset = (irises - (left + right)[:, :2] / 2).sum(axis=0)
    along_px = offset[0] * math.cos(mesh.roll_rad) + offset[1] * math.sin(mesh.roll_rad)
    offset_mm = EYE_WIDTH_MM * along_px / np.linalg.norm(right - left, axis=1).sum()
    sine = (offset_mm + CORNERS_AHEAD_MM * math.sin(math.radians(mesh.yaw_deg))) / IRIS_AHEAD_MM
    return math.degrees(math.asin(max(-1, min(sine, 1))))
