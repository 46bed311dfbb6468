"""One number for how far a mouth is open."""

import numpy as np

from whotalks.seeing.mesh import CHIN, EYES, FOREHEAD, LOWER_LIP, MOUTH_CORNERS, UPPER_LIP, Mesh

NOSE_BASE, OUTER_LIPS = 2, (0, 17)
# The gap, the lips' height, their width and the jaw's drop follow the voice about equally well.
_SPANS = [(UPPER_LIP[1], LOWER_LIP[1]), OUTER_LIPS, tuple(MOUTH_CORNERS), (NOSE_BASE, CHIN)]
_SPAN_WEIGHTS = np.array([0.5, 1.0, 1.0, 1.0]) / 3
_RIGID = [(EYES[0][0], EYES[1][1]), (FOREHEAD, NOSE_BASE)]
_FROM, _TO = np.array(_SPANS + _RIGID).T


def opening(mesh: Mesh) -> float:
    """In units of the upper face's size, measured in three dimensions so that a nod changes nothing."""
    lengths = np.sqrt(np.square(mesh.landmarks[_FROM] - mesh.landmarks[_TO]).sum(axis=1))
    return float(2 * lengths[: len(_SPANS)] @ _SPAN_WEIGHTS / lengths[len(_SPANS) :].sum())
